"""The offline loop: batches come from recorded games, and the environment is never stepped."""

import os
from collections.abc import Generator, Iterable
from typing import Any, Protocol

import xxhash

from jaxcade.envs.base import Environment
from jaxcade.handlers.loop import Loop, Progress
from jaxcade.handlers.offline.recording import Recording
from jaxcade.handlers.rollout import Rollout


class Student(Protocol):
    def study(self, games: Iterable[Rollout], frames: int) -> None:
        """Takes in a dataset's games, which have that many frames in all."""

    def train_batch(self) -> int:
        """One update. Returns how many recorded steps it learned from."""


class OfflineLoop(Loop):
    """Trains a learner on the dataset in a folder. A step is one recorded step in one batch."""

    scores_its_games = False

    def __init__(self, env: Environment, learner: Student, dataset: str | os.PathLike) -> None:
        if not hasattr(learner, "study"):
            raise TypeError(f"OfflineLoop trains BCLearner and IQLLearner, not a {type(learner).__name__}")
        super().__init__(env)
        self._learner, self._recording, self._digest = learner, Recording(dataset), xxhash.xxh3_64()
        self._recording.check_fit(env.spec)
        if not (steps := sum(self._recording.lengths)):
            raise ValueError(f"{dataset} holds no steps")
        learner.study(self._games(), steps + len(self._recording.lengths))

    def run(self, steps: int | None = None) -> Generator[Progress, None, None]:
        """Yields after each update, for `steps` more steps or for ever."""
        end = self._end(steps)
        while self.step < end:
            self.step += self._learner.train_batch()
            yield self._progress([])

    def get_state(self) -> dict[str, Any]:
        """Without the dataset, which is read again."""
        return super().get_state() | {"dataset": self._digest.hexdigest()}

    def set_state(self, state: dict[str, Any]) -> None:
        if state["dataset"] != self._digest.hexdigest():
            raise ValueError(
                f"{self._recording.path} no longer holds the games that this run learned from; "
                "start a new run from its weights with --load"
            )
        super().set_state(state)

    def _games(self) -> Iterable[Rollout]:
        for game in self._recording.games():
            self._digest.update(game.action.tobytes() + game.reward.tobytes())
            yield game._replace(reward=self.env.shaping(game.reward))
