"""What stands between games and learners: exploration, replay, and the loops that drive them."""

from jaxcade.handlers.action_handler import ActionHandler, ActionPolicy
from jaxcade.handlers.evaluation import Evaluation, evaluate
from jaxcade.handlers.legacy.binary_tree import BinaryTree
from jaxcade.handlers.legacy.experience import ExperienceHandler, PrioritizedExperienceHandler
from jaxcade.handlers.legacy.game_handler import GameHandler, MinimalGameHandler
from jaxcade.handlers.legacy.parallel_games import MultiprocLearningHandler, ThreadedGameHandler
from jaxcade.handlers.legacy.train_handler import TrainHandler
from jaxcade.handlers.loops.asynchronous.legacy_host import AsyncClientProcess, AsyncLearnerHost
from jaxcade.handlers.loops.asynchronous.loop import AsyncLoop
from jaxcade.handlers.loops.asynchronous.protocol import AsyncClient, PipeCmds
from jaxcade.handlers.loops.asynchronous.worker_pool import WorkerError
from jaxcade.handlers.loops.base import Episode, Progress
from jaxcade.handlers.loops.compiled.loop import CompiledLoop
from jaxcade.handlers.loops.host import HostLoop
from jaxcade.handlers.loops.offline.loop import OfflineLoop
from jaxcade.handlers.loops.offline.recorder import Recorder
from jaxcade.handlers.loops.pipeline.loop import PipelinedLoop
from jaxcade.handlers.replay.dataset import DataSet
from jaxcade.handlers.replay.prioritized_dataset import PrioritizedDataSet
from jaxcade.handlers.replay.ring import Replay
from jaxcade.handlers.rollout import Rollout
from jaxcade.handlers.self_play.matches import play_matches
from jaxcade.handlers.state.folder import StateFolder
from jaxcade.imports import refuse_short_name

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

refuse_short_name(__name__)
