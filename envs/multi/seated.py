"""What loops and matches need of the copies of a game of several agents."""

from abc import ABC, abstractmethod
from dataclasses import replace

import numpy as np

from jaxcade.envs.base import Environment, Step
from jaxcade.envs.multi.rows import SeatEncoder
from jaxcade.envs.spec import EnvSpec
from jaxcade.seats import WORLD


class SeatedEnvironment(Environment, ABC):
    """A seated environment has a row for each seat of each game, and `num_envs` counts those rows."""

    rows: SeatEncoder

    @abstractmethod
    def step_only(self, games: np.ndarray, actions: np.ndarray) -> Step:
        """Steps only the games that `games` marks, while the others stand still."""

    @abstractmethod
    def _observe_as(self, rows: SeatEncoder) -> None: ...

    def show_world(self, wanted: bool) -> None:
        """Puts the global state into the observations, or takes it out. The games must then be reset."""
        if wanted != self.rows.shows_world:
            self._observe_as(replace(self.rows, shows_world=wanted))

    def read_like(self, known: EnvSpec) -> None:
        self.show_world(isinstance(known.observation, dict) and WORLD in known.observation)
