"""Changes to the steps that a learner is given. Scores never see them."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Shaping:
    step_penalty: float = 0.0
    reward_scale: float = 1.0
    guidance: float = 0.0
    """The guidance is the reward for each unit of the `progress` in a step's info."""
    replayed_only: bool = False
    """This flag says whether the games that try out a new level are kept from the learner."""

    def __post_init__(self) -> None:
        if not (0 <= self.step_penalty < math.inf and 0 < self.reward_scale < math.inf):
            raise ValueError(f"step_penalty must be 0 or more and reward_scale above 0, not as in {self}")
        if not 0 <= self.guidance < math.inf:
            raise ValueError(f"guidance must be 0 or more, not {self.guidance}")

    def counts(self, valid: Any, info: Callable[[str], Any]) -> Any:
        """Returns which of the `valid` steps a learner is given."""
        return valid & (info("is_replayed") > 0) if self.replayed_only else valid

    def __call__(self, reward: Any, info: Callable[[str], Any] | None = None) -> Any:
        """Returns the reward that a learner is given. `info` looks up the same step's numbers."""
        if self.guidance:
            if info is None:
                raise ValueError("guidance is for play in the arena, and recorded games have no progress to reward")
            reward = reward + self.guidance * info("progress")
        return reward if self == Shaping() else (reward - self.step_penalty) * self.reward_scale
