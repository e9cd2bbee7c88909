"""Where loops and learners meet: the rollout, and what a loop asks of whoever plays."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol, Self

import jax
import numpy as np

from jaxcade.envs.base import Step
from jaxcade.envs.spec import EnvSpec, Observation


class Rollout(NamedTuple):
    """T steps of N environments. Every array starts with the axes (T, N)."""

    observation: Observation
    """The single frame that each action was chosen on."""
    first: np.ndarray
    """Whether that frame opens an episode. If the one before it had not ended, it was cut."""
    action: np.ndarray
    """Indices, not the game's own codes."""
    reward: np.ndarray
    """Points, after any step penalty and reward scale. Clipping and bonuses are the learner's business."""
    terminated: np.ndarray
    truncated: np.ndarray
    successor: Observation
    """The frame that the action led to: where an episode ended, its true last one."""
    life_lost: np.ndarray
    valid: np.ndarray
    """False for filler, which is no step at all."""

    @classmethod
    def of_step(cls, observation: Observation, first: np.ndarray, action: np.ndarray, outcome: Step) -> Self:
        fields = outcome._asdict() | {"observation": observation, "first": first, "action": action}
        return jax.tree.map(lambda part: part[None], cls(**fields))

    @classmethod
    def of_one(cls, frame: Observation, action: Any, reward: float, successor: Observation, **flags: bool) -> Self:
        """One step of one environment. It is valid, and other flags are false unless given."""
        fields: dict[str, Any] = dict.fromkeys(("first", "terminated", "truncated", "life_lost"), False) | flags
        step = cls(
            observation=frame,
            action=action,
            reward=np.asarray(reward),
            successor=successor,
            valid=np.asarray(True),
            **fields,
        )
        return jax.tree.map(lambda part: np.asarray(part)[None, None], step)

    @classmethod
    def join(cls, rollouts: Sequence[Self]) -> Self:
        return rollouts[0] if len(rollouts) == 1 else jax.tree.map(lambda *parts: np.concatenate(parts), *rollouts)


class Player(Protocol):
    def prepare(self, spec: EnvSpec, num_envs: int) -> Any:
        """Refuses an environment that it cannot play. Returns blank memory for that many copies."""

    def act(self, memory: Any, observation: Observation, first: np.ndarray) -> tuple[np.ndarray, Any]:
        """An action index for each environment, and the new memory."""


class Learner(Player, Protocol):
    rollout_steps: int
    """The T of the rollouts that it wants."""

    def learn(self, rollout: Rollout) -> None: ...

    def finish_updates(self) -> None:
        """Waits for the work that `learn` left running, and raises if that went wrong."""


def learns(player: Any) -> bool:
    return getattr(player, "learns", hasattr(player, "learn"))
