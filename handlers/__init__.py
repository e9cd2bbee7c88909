"""What stands between games and learners: exploration, replay, and the loops that drive them."""

from handlers.action_handler import ActionHandler, ActionPolicy
from handlers.asynchronous.crew import WorkerError
from handlers.asynchronous.legacy_host import AsyncClientProcess, AsyncLearnerHost
from handlers.asynchronous.loop import AsyncLoop
from handlers.asynchronous.protocol import AsyncClient, PipeCmds
from handlers.compiled.loop import CompiledLoop
from handlers.evaluation import Evaluation, evaluate
from handlers.host_loop import HostLoop
from handlers.legacy.experience import ExperienceHandler, PrioritizedExperienceHandler
from handlers.legacy.game_handler import GameHandler, MinimalGameHandler
from handlers.legacy.train_handler import TrainHandler
from handlers.loop import Episode, Progress
from handlers.offline.loop import OfflineLoop
from handlers.offline.recorder import Recorder
from handlers.replay.dataset import DataSet
from handlers.replay.prioritized_dataset import PrioritizedDataSet
from handlers.rollout import Rollout
from handlers.state.folder import StateFolder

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
