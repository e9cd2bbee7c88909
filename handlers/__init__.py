"""What stands between games and learners: exploration, replay, and the loops that drive them."""

from jaxcade.aliases import alias
from jaxcade.handlers.action_handler import ActionHandler, ActionPolicy
from jaxcade.handlers.asynchronous.legacy_host import AsyncClientProcess, AsyncLearnerHost
from jaxcade.handlers.asynchronous.loop import AsyncLoop
from jaxcade.handlers.asynchronous.protocol import AsyncClient, PipeCmds
from jaxcade.handlers.asynchronous.worker_pool import WorkerError
from jaxcade.handlers.compiled.loop import CompiledLoop
from jaxcade.handlers.evaluation import Evaluation, evaluate
from jaxcade.handlers.host_loop import HostLoop
from jaxcade.handlers.legacy.binary_tree import BinaryTree
from jaxcade.handlers.legacy.experience import ExperienceHandler, PrioritizedExperienceHandler
from jaxcade.handlers.legacy.game_handler import GameHandler, MinimalGameHandler
from jaxcade.handlers.legacy.parallel_games import MultiprocLearningHandler, ThreadedGameHandler
from jaxcade.handlers.legacy.train_handler import TrainHandler
from jaxcade.handlers.loop import Episode, Progress
from jaxcade.handlers.matches import play_matches
from jaxcade.handlers.offline.loop import OfflineLoop
from jaxcade.handlers.offline.recorder import Recorder
from jaxcade.handlers.pipeline.loop import PipelinedLoop
from jaxcade.handlers.replay.dataset import DataSet
from jaxcade.handlers.replay.prioritized_dataset import PrioritizedDataSet
from jaxcade.handlers.replay.ring import Replay
from jaxcade.handlers.rollout import Rollout
from jaxcade.handlers.state.folder import StateFolder

__all__ = [
    "ActionHandler",
    "ActionPolicy",
    "AsyncClient",
    "AsyncClientProcess",
    "AsyncLearnerHost",
    "AsyncLoop",
    "BinaryTree",
    "CompiledLoop",
    "DataSet",
    "Episode",
    "Evaluation",
    "ExperienceHandler",
    "GameHandler",
    "HostLoop",
    "MinimalGameHandler",
    "MultiprocLearningHandler",
    "OfflineLoop",
    "PipeCmds",
    "PipelinedLoop",
    "PrioritizedDataSet",
    "PrioritizedExperienceHandler",
    "Progress",
    "Recorder",
    "Replay",
    "Rollout",
    "StateFolder",
    "ThreadedGameHandler",
    "TrainHandler",
    "WorkerError",
    "evaluate",
    "play_matches",
]

alias(__name__)
