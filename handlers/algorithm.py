"""What an algorithm is: a frozen set of parts, and pure functions over one state. Every loop calls the same ones."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct

from jaxcade.envs.spec import Observation
from jaxcade.handlers.rollout import Rollout
from jaxcade.networks.algorithms.descent import TrainState
from jaxcade.networks.calibration import Calibration
from jaxcade.networks.schedules import Now
from jaxcade.networks.types import Array, Key, Metrics, Tree
from jaxcade.networks.validation import LAST_SCHEDULED_STEP

RECENT_UPDATES = 100
_LAST_STEP = np.int32(LAST_SCHEDULED_STEP)


class RecentMetrics(struct.PyTreeNode):
    """A ring of what the last updates reported."""

    names: tuple[str, ...] = struct.field(pytree_node=False)
    added: Array
    ring: Array

    def add(self, metrics: Metrics) -> Self:
        row = jnp.stack([metrics[name] for name in self.names])
        return self.replace(added=self.added + 1, ring=self.ring.at[self.added % RECENT_UPDATES].set(row))

    def rows(self) -> list[dict[str, float]]:
        ring, added = np.asarray(self.ring), int(np.asarray(self.added))
        slots = (each % RECENT_UPDATES for each in range(added)[-RECENT_UPDATES:])
        return [dict(zip(self.names, ring[slot].tolist(), strict=True)) for slot in slots]


class State(struct.PyTreeNode):
    """All that changes as an algorithm learns. One that needs more derives its own."""

    network: TrainState
    steps: Array
    """What schedules count. It stays at the end of all of them, and so cannot overflow."""
    calibration: Calibration
    metrics: RecentMetrics
    replay: Tree = None
    """Its arrays with a row for each environment are sharded along with those."""

    def changed(self, **fields: Tree) -> Self:
        """`replace` without its checks, which the host loop would pay for many times in each step."""
        new = object.__new__(type(self))
        vars(new).update(vars(self), **fields)
        return new


OwnState = TypeVar("OwnState", bound=State)


class Policy(NamedTuple):
    """What acting needs of the state."""

    variables: Tree
    steps: Array


@dataclass(frozen=True, kw_only=True)
class Algorithm:
    """Hashable, so that equal algorithms share their compiled code."""

    settings: Any
    descent: Any
    """The network, and the pure functions that train it."""

    def metric_names(self) -> tuple[str, ...]:
        return ("loss",)

    def init(self, network: TrainState, frame: Observation, key: Key) -> State:
        """`frame` is an example of one."""
        names = self.metric_names()
        metrics = RecentMetrics(names, np.int32(0), np.zeros((RECENT_UPDATES, len(names)), np.float32))
        return State(network, np.int32(0), Calibration.blank(frame), jax.device_put(metrics))

    def new_replay(self, frame: Observation, num_envs: int) -> Tree:
        """An empty one, if it keeps any."""
        return None

    def policy(self, state: Any) -> Tree:
        return Policy(state.network.variables, state.steps)

    def act(self, policy: Tree, memory: Tree, observation: Observation, first: Array, key: Key) -> tuple[Tree, ...]:
        """An action for each environment, the new memory, and extras, which come back in the rollout."""
        raise ValueError(f"{type(self).__name__} does not play; it learns from recordings, under the offline loop")

    def values(self, extras: Tree) -> Array:
        """What it thought each state was worth as it acted, for level replay."""
        raise NotImplementedError

    def learn(self, state: Any, rollout: Any, key: Key) -> State:
        raise NotImplementedError

    def now(self, state: State) -> Now:
        return Now(self.settings, self.settings.numbers_at(state.steps))

    def watch(self, state: OwnState, rollout: Rollout) -> OwnState:
        """Counts a rollout's steps, and in the warm-up fits the input scaling to its frames."""
        network, steps = state.network, state.steps + rollout.valid.sum(dtype=np.int32)
        calibration, constants = state.calibration.watch(
            network.constants, rollout.observation, self.settings.warmup_steps
        )
        network = network if constants is network.constants else network._replace(constants=constants)
        return state.changed(network=network, calibration=calibration, steps=at_most(steps))


def at_most(count: Array, limit: Array = _LAST_STEP) -> Array:
    """A count that the host loop keeps stays off the device."""
    return jnp.minimum(count, limit) if isinstance(count, jax.Array) else min(count, limit)
