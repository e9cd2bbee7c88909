"""The two compiled programs of a pipeline: acting for one group, and learning from all groups' steps."""

import dataclasses
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxcade.envs.spec import Observation
from jaxcade.handlers.algorithm import State
from jaxcade.handlers.loops.pipeline.roles import Roles, ShardedBatches
from jaxcade.handlers.rollout import Rollout
from jaxcade.networks.keys import following
from jaxcade.networks.types import Array, Key, Tree


class Seen(NamedTuple):
    """`Seen` is the part of a group's step that is on the device already."""

    observation: Observation
    first: Array
    action: Array
    extras: Tree
    successor: Observation = None


class Programs:
    def __init__(self, learner: Any, roles: Roles, replay_shardings: Tree, sources: Hashable) -> None:
        self.sources, self.algorithm, self._as_learned = sources, learner.algorithm, learner.shaped
        if len(roles.learning) > 1 and hasattr(self.algorithm, "replay"):
            replay = ShardedBatches(self.algorithm.replay, roles.learners.by_lane)
            self.algorithm = dataclasses.replace(self.algorithm, replay=replay)
        whole = roles.learners.whole
        self.act = jax.jit(self._act)
        self.learn = jax.jit(self._learn, donate_argnums=(0, 1), out_shardings=(whole, replay_shardings, whole))

    def _act(
        self, policy: Tree, memory: Tree, holds: Array, observation: Observation, first: Array, key: Key
    ) -> tuple[Tree, ...]:
        return *self.algorithm.sustained_act(policy, memory, holds, observation, first, key), following(key)

    def _learn(
        self, state: State, replay: Tree, key: Key, seen: Sequence[Sequence[Seen]], outcomes: Array
    ) -> tuple[State, Tree, Key]:
        """Joins the groups' steps into a rollout and learns from it. Returns the new state, replay and key.

        `seen` is by step and group, and `outcomes` is from `outcomes_of`, with the axes (T, 5, N).
        """
        steps = [jax.tree.map(lambda *groups: jnp.concatenate(groups), *each) for each in seen]
        joined = jax.tree.map(lambda *each: jnp.stack(each), *steps)
        flags: Tree = {name: outcomes[:, 1 + index] > 0 for index, name in enumerate(_FLAGS)}
        rollout = Rollout(**joined._asdict(), reward=outcomes[:, 0], **flags)
        state = self.algorithm.learn(state.changed(replay=replay), self._as_learned(rollout), key)
        return state.changed(replay=None), state.replay, following(key)


_FLAGS = "terminated", "truncated", "life_lost", "valid"


def outcomes_of(step: Any, reward: np.ndarray) -> np.ndarray:
    """Returns a step's reward and flags in one array, as each copy to a device has a cost of its own."""
    return np.array([reward, *(getattr(step, name) for name in _FLAGS)], np.float32)
