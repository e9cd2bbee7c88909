"""What stands between games and learners: exploration, replay, and the loops that drive them."""

from handlers.action_handler import ActionHandler, ActionPolicy
from handlers.asynchronous.crew import WorkerError
from handlers.asynchronous.legacy_host import AsyncClientProcess, AsyncLearnerHost
from handlers.asynchronous.loop import AsyncLoop
from handlers.asynchronous.protocol import AsyncClient, PipeCmds
from handlers.compiled.loop import CompiledLoop
from handlers.dataset import DataSet
from handlers.evaluation import Evaluation, evaluate
from handlers.experience import ExperienceHandler, PrioritizedExperienceHandler
from handlers.game_handler import GameHandler, MinimalGameHandler
from handlers.host_loop import HostLoop
from handlers.loop import Episode, Progress
from handlers.offline.loop import OfflineLoop
from handlers.offline.recorder import Recorder
from handlers.prioritized_dataset import PrioritizedDataSet
from handlers.rollout import Rollout
from handlers.state.folder import StateFolder
from handlers.train_handler import TrainHandler

__all__ = [
    "ActionHandler",
    "ActionPolicy",
    "AsyncClient",
    "AsyncClientProcess",
    "AsyncLearnerHost",
    "AsyncLoop",
    "CompiledLoop",
    "DataSet",
    "Episode",
    "Evaluation",
    "ExperienceHandler",
    "GameHandler",
    "HostLoop",
    "MinimalGameHandler",
    "OfflineLoop",
    "PipeCmds",
    "PrioritizedDataSet",
    "PrioritizedExperienceHandler",
    "Progress",
    "Recorder",
    "Rollout",
    "StateFolder",
    "TrainHandler",
    "WorkerError",
    "evaluate",
]
