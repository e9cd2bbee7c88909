"""One agent in one arena: all that the wrappers know of the Unity player and of the JAX arena."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import gymnasium
import numpy as np

from jaxcade.envs.arena.plan import ArenaPlan


class UnityGymException(gymnasium.error.Error, ValueError):
    """This error means that the player, or an action for it, is not what the wrappers can work with."""


class Outcome(NamedTuple):
    observation: dict[str, np.ndarray]
    """The observation holds `velocity`, and also `camera` (bytes) and `rays` where the protocol asks for them."""
    reward: float = 0.0
    terminated: bool = False
    truncated: bool = False

    @property
    def ended(self) -> bool:
        return self.terminated or self.truncated


class ArenaPlayer(ABC):
    @abstractmethod
    def reset(self, plan: ArenaPlan) -> Outcome:
        """Starts an episode. What it returns has never ended."""

    @abstractmethod
    def step(self, action: int) -> Outcome:
        """Plays one step with the action index 3 x move + turn. After an ending, `reset` must come first."""

    @abstractmethod
    def seed(self, seed: int) -> None:
        """Seeds the episodes to come, where that can be done."""

    def watch(self, watching: bool) -> None:  # noqa: B027
        """Shows the game in a large window at a person's pace, where there is a window."""

    def close(self) -> None:  # noqa: B027
        """Releases whatever the player holds. It may be called twice."""
