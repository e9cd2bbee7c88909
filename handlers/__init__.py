"""What stands between games and learners: exploration, replay, and the loops that drive them."""

from handlers.action_handler import ActionHandler, ActionPolicy
from handlers.dataset import DataSet
from handlers.evaluation import Evaluation, evaluate
from handlers.experience import ExperienceHandler, PrioritizedExperienceHandler
from handlers.game_handler import GameHandler, MinimalGameHandler
from handlers.host_loop import Episode, HostLoop, Progress
from handlers.prioritized_dataset import PrioritizedDataSet
from handlers.rollout import Rollout
from handlers.state.folder import StateFolder
from handlers.train_handler import TrainHandler

__all__ = [
    "ActionHandler",
    "ActionPolicy",
    "DataSet",
    "Episode",
    "Evaluation",
    "ExperienceHandler",
    "GameHandler",
    "HostLoop",
    "MinimalGameHandler",
    "PrioritizedDataSet",
    "PrioritizedExperienceHandler",
    "Progress",
    "Rollout",
    "StateFolder",
    "TrainHandler",
    "evaluate",
]
