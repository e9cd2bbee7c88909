"""What stands between games and learners: exploration, replay, and the loops that drive them."""

from handlers.action_handler import ActionHandler, ActionPolicy
from handlers.dataset import DataSet
from handlers.evaluation import Evaluation, evaluate
from handlers.game_handler import GameHandler, MinimalGameHandler
from handlers.host_loop import Episode, HostLoop, Progress
from handlers.rollout import Rollout
from handlers.state.folder import StateFolder

__all__ = [
    "ActionHandler",
    "ActionPolicy",
    "DataSet",
    "Episode",
    "Evaluation",
    "GameHandler",
    "HostLoop",
    "MinimalGameHandler",
    "Progress",
    "Rollout",
    "StateFolder",
    "evaluate",
]
