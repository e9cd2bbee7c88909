"""What an algorithm is: a frozen set of parts, and pure functions over one state. Every loop calls the same ones."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, Self, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct

from jaxcade.envs.spec import Observation
from jaxcade.handlers.holds import hold
from jaxcade.handlers.rollout import Rollout
from jaxcade.networks import units
from jaxcade.networks.algorithms.descent import TrainState, when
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

    def sustained_act(
        self, policy: Tree, memory: Tree, holds: Array, observation: Observation, first: Array, key: Key
    ) -> tuple[Tree, ...]:
        """Calls `act`, with a key for each row if exploration is held. Adds the new holds to its results."""
        if getattr(self.settings, "hold_steps", 1) > 1:
            step = policy.steps if isinstance(policy.steps, jax.core.Tracer) else int(policy.steps)
            holds, key = hold(holds, first, key, self.settings.longest_hold_at(step), self.settings.hold_power)
        return *self.act(policy, memory, observation, first, key), holds

    def values(self, policy: Tree, extras: Tree) -> Array:
        """Returns what it thought each state was worth as it acted, in points, for level replay."""
        raise NotImplementedError

    def learn(self, state: Any, rollout: Any, key: Key) -> State:
        raise NotImplementedError

    def now(self, state: State) -> Now:
        return Now(self.settings, self.settings.numbers_at(state.steps))

    def watch(self, state: OwnState, rollout: Rollout, rewards: bool = True) -> OwnState:
        """Counts a rollout's steps, and fits the scaling of inputs and of `rewards` to them."""
        network, steps = state.network, state.steps + rollout.valid.sum(dtype=np.int32)
        calibration, constants = state.calibration.watch(
            network.constants, rollout.observation, self.settings.warmup_steps
        )
        network = network if constants is network.constants else network._replace(constants=constants)
        state = state.changed(network=network, calibration=calibration, steps=at_most(steps))
        return self.follow(state, rollout.sample() if rewards else rollout.sample()._replace(reward=None))

    def follow(self, state: OwnState, sample: units.Sample) -> OwnState:
        """Takes a sample into the network's running statistics, if it keeps any."""
        if not units.statistics_in(old := state.network.constants):
            return state
        frame_stack = self.settings.frame_stack
        state = state.changed(network=state.network.following(sample, self.now(state).discount, frame_stack))
        if units.VECTORS not in old or sample.vectors is None:
            return state
        scalings = old[units.INPUTS], state.network.constants[units.INPUTS], state.network.updates
        return self.with_other_weights(state, lambda params: units.recentred(params, *scalings, frame_stack))

    def with_other_weights(self, state: Any, change: Callable[[Tree], Tree]) -> Any:
        """Returns the state with a change made to any further copies of the network's weights that it keeps."""
        return state

    def learn_on_policy(self, state: OwnState, rollout: Rollout, train: Callable[[OwnState], OwnState]) -> OwnState:
        """Calls `train` once the warm-up is over.

        The unit of rewards must suit this rollout by then, while inputs must still be scaled as they were in its play.
        """
        state = self.follow(state, rollout.sample()._replace(vectors=None))
        return self.watch(when(~state.calibration.is_on, train, state), rollout, rewards=False)


def at_most(count: Array, limit: Array = _LAST_STEP) -> Array:
    """A count that the host loop keeps stays off the device."""
    return jnp.minimum(count, limit) if isinstance(count, jax.Array) else min(count, limit)
