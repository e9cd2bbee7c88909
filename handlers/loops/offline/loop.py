"""The offline loop: batches come from recorded games, and the environment is never stepped."""

import os
from collections.abc import Generator, Iterable
from typing import Any, Protocol

import jax
import numpy as np
import xxhash

from jaxcade.envs.base import Environment
from jaxcade.envs.functional.observations import Statistics
from jaxcade.handlers.as_trained import note_statistics
from jaxcade.handlers.loops.base import Loop, Progress
from jaxcade.handlers.loops.offline.recording import Recording
from jaxcade.handlers.rollout import Rollout
from jaxcade.handlers.scaling import Scaling
from jaxcade.masks import without_mask


class OfflineLearner(Protocol):
    def load_dataset(self, games: Iterable[Rollout], frames: int) -> None:
        """Takes in a dataset's games, which have that many frames in all."""

    def train_batch(self) -> int:
        """Makes one update, and returns how many recorded steps it learned from."""


class OfflineLoop(Loop):
    """This loop trains a learner on the dataset in a folder. A step is one recorded step in one batch."""

    scores_its_games = False

    def __init__(self, env: Environment, learner: OfflineLearner, dataset: str | os.PathLike) -> None:
        if not hasattr(learner, "load_dataset"):
            raise TypeError(f"OfflineLoop trains BCLearner and IQLLearner, not a {type(learner).__name__}")
        super().__init__(env)
        self._learner, self._recording, self._digest = learner, Recording(dataset), xxhash.xxh3_64()
        self._recording.check_fit(env.spec)
        if (recorded := self._recording.spec) and recorded.wrapper_statistics:  # its observations were scaled by them
            env.teach_wrappers(recorded.wrapper_statistics, frozen=False)
            note_statistics(learner, env)
        if not (steps := sum(self._recording.lengths)):
            raise ValueError(f"{dataset} holds no steps")
        if env.spec.normalization:
            env.normalize_by(self._normalization(learner))
            note_statistics(learner, env)
        learner.load_dataset(self._games(), steps + len(self._recording.lengths))

    def run(self, steps: int | None = None) -> Generator[Progress, None, None]:
        """Yields after each update, for `steps` more steps or for ever."""
        end = self._end(steps)
        while self.step < end:
            self.step += self._learner.train_batch()
            yield self._progress([])

    def get_state(self) -> dict[str, Any]:
        """Returns the loop's state with a digest in place of the dataset, which is read again."""
        return super().get_state() | {"dataset": self._digest.hexdigest()}

    def set_state(self, state: dict[str, Any]) -> None:
        if state["dataset"] != self._digest.hexdigest():
            raise ValueError(
                f"{self._recording.path} no longer holds the games that this run learned from; "
                "start a new run from its weights with --load"
            )
        super().set_state(state)

    def _normalization(self, learner: Any) -> dict[str, Any]:
        """Returns the statistics of loaded weights, or else those of the recorded player, or else the dataset's."""
        spec, recorded = self.env.spec, self._recording.spec
        if spec.normalization and learner.cnn.was_loaded:
            return spec.normalization
        if recorded and recorded.normalization:
            return recorded.normalization
        games = [without_mask(game.observation) for game in self._recording.games(spec)]
        frames = jax.tree.map(lambda *parts: np.concatenate(parts, dtype=np.float32)[:, 0], *games)
        return Statistics.blank(without_mask(spec.blank())).add(frames).description()

    def _games(self) -> Iterable[Rollout]:
        for game in map(Scaling(self.env.spec).apply, self._recording.games(self.env.spec)):
            self._digest.update(game.action.tobytes() + game.reward.tobytes())
            yield game._replace(reward=self.env.shaping(game.reward))
