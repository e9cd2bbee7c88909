"""Where loops and learners meet: the rollout, and what a loop asks of whoever plays."""

from collections.abc import Mapping, Sequence
from operator import itemgetter
from types import ModuleType
from typing import NamedTuple, Protocol, Self

import jax
import numpy as np

from jaxcade.envs.base import Step
from jaxcade.envs.spec import EnvSpec, Observation
from jaxcade.networks.losses.segment import Segment
from jaxcade.networks.types import Array, Numeric, Tree
from jaxcade.networks.units import Sample, vectors_in


class Rollout(NamedTuple):
    """A rollout holds T steps of N environments. Every array starts with the axes (T, N)."""

    observation: Observation
    """An observation is the single frame that an action was chosen on."""
    first: Array
    """This says whether the observation opens an episode. If the episode before it had not ended, it was cut."""
    action: Array
    """Actions are indices, not the game's own codes; or they are vectors, as `Controls` describes them."""
    reward: Array
    """Rewards are points, after any step penalty and reward scale. Clipping and bonuses are the learner's business."""
    terminated: Array
    truncated: Array
    successor: Observation
    """The successor is the frame that the action led to: where an episode ended, its true last one."""
    life_lost: Array
    valid: Array
    """This flag is False for filler, which is no step at all."""
    extras: Tree = None
    """The extras are whatever the algorithm noted as it acted."""
    info: Mapping[str, Array] | None = None
    """These are the entries of the environment's `info` that the learner names in its `info_keys`."""

    @classmethod
    def of_step(cls, observation: Observation, first: np.ndarray, action: np.ndarray, outcome: Step) -> Self:
        fields = observation, first, action, *outcome[1:]
        steps: list[Tree] = [{name: x[name][None] for name in x} if isinstance(x, dict) else x[None] for x in fields]
        return cls(*steps)

    @classmethod
    def of_one(
        cls, frame: Observation, action: Numeric | np.integer, reward: float, successor: Observation, **flags: bool
    ) -> Self:
        """Builds a rollout of one step of one environment. It is valid, and other flags are false unless given."""
        fields: dict[str, Tree] = dict.fromkeys(("first", "terminated", "truncated", "life_lost"), False) | flags
        step = cls(
            observation=frame,
            action=np.asarray(action),
            reward=np.asarray(reward),
            successor=successor,
            valid=np.asarray(True),
            **fields,
        )
        return jax.tree.map(lambda part: np.asarray(part)[None, None], step)

    @classmethod
    def join(cls, rollouts: Sequence[Self]) -> Self:
        return rollouts[0] if len(rollouts) == 1 else jax.tree.map(lambda *parts: np.concatenate(parts), *rollouts)

    def steps(self) -> list[Self]:
        """Splits the rollout into one for each of its steps."""
        return [jax.tree.map(itemgetter(slice(t, t + 1)), self) for t in range(len(self.action))]

    def sample(self) -> Sample:
        """Returns what the running statistics of rewards and observations need."""
        return Sample(self.valid, vectors_in(self.observation), self.reward, self.terminated | self.truncated)

    def segment(self, memory: Tree = None) -> Segment:
        """Returns the rollout as a `Segment`, to compute returns.

        `memory` is the policy's, from before the first step.
        """
        xp: ModuleType = self.first.__array_namespace__()
        terminal = self.terminated | self.life_lost
        is_cut = xp.concat([self.first[1:] | ~self.valid[1:], xp.ones_like(terminal[:1])])
        outcomes = xp.asarray(self.reward, dtype=np.float32), terminal, terminal | self.truncated | is_cut
        action = self.action.astype(np.int32 if self.action.ndim == 2 else np.float32)
        return Segment(memory, self.observation, self.first, action, *outcomes, self.successor, self.valid)


class Player(Protocol):
    def prepare(self, spec: EnvSpec, num_envs: int) -> Tree:
        """Returns blank memory for that many copies of an environment, or refuses one that the player cannot play."""

    def act(self, memory: Tree, observation: Observation, first: np.ndarray) -> tuple[np.ndarray, Tree]:
        """Returns an action for each environment, and the new memory."""


class HostLearner(Player, Protocol):
    rollout_steps: int
    """The learner wants rollouts of this many steps, which is their T."""

    def learn(self, rollout: Rollout) -> None: ...

    def finish_updates(self) -> None:
        """Waits for the work that `learn` left running, and raises if that went wrong."""


def learns(player: object) -> bool:
    return getattr(player, "learns", hasattr(player, "learn"))
