"""What an algorithm is: a frozen set of parts, and pure functions over one state. Every loop calls the same ones."""

import functools
from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import Any, NamedTuple, Self, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct

from jaxcade.envs.spec import EnvSpec, Observation
from jaxcade.handlers.holds import hold
from jaxcade.handlers.rollout import Rollout
from jaxcade.networks import units
from jaxcade.networks.calibration import Calibration
from jaxcade.networks.optimizer import Optimizer, TrainState, when
from jaxcade.networks.policy import observe_with_cell
from jaxcade.networks.schedules import ScheduledSettings
from jaxcade.networks.types import LAST_SCHEDULED_STEP, Array, Key, Metrics, Network, Numeric, Tree

RECENT_UPDATES = 100
_LAST_STEP = np.int32(LAST_SCHEDULED_STEP)


class RecentMetrics(struct.PyTreeNode):
    """This ring buffer holds the metrics that the last updates reported."""

    names: tuple[str, ...] = struct.field(pytree_node=False)
    added: Numeric
    ring: Array

    def add(self, metrics: Metrics) -> Self:
        row = jnp.stack([metrics[name] for name in self.names])
        return self.replace(added=self.added + 1, ring=jnp.asarray(self.ring).at[self.added % RECENT_UPDATES].set(row))

    def rows(self) -> list[dict[str, float]]:
        ring, added = np.asarray(self.ring), int(np.asarray(self.added))
        slots = (each % RECENT_UPDATES for each in range(added)[-RECENT_UPDATES:])
        return [dict(zip(self.names, ring[slot].tolist(), strict=True)) for slot in slots]


class State(struct.PyTreeNode):
    """A state holds all that changes as an algorithm learns. An algorithm that needs more derives its own."""

    network: TrainState
    steps: Numeric
    """Schedules go by this count of steps. It stops at the end of all of them, and so cannot overflow."""
    calibration: Calibration
    metrics: RecentMetrics
    replay: Tree = None
    """The replay's arrays that have a row for each environment are sharded along with the environments."""
    inputs: Tree = None
    """These are the values of some settings, where runs that differ in them are to share their compiled programs."""

    def changed(self, **changes: Tree) -> Self:
        """Returns a copy with some fields changed. It is quicker than `replace`, which checks them."""
        new = object.__new__(type(self))
        vars(new).update(vars(self), **changes)
        return new


OwnState = TypeVar("OwnState", bound=State)


class Policy(NamedTuple):
    """A policy holds what acting needs of the state."""

    variables: Tree
    steps: Numeric


@dataclass(frozen=True, kw_only=True)
class Algorithm:
    """An algorithm is a frozen set of parts, and pure functions over one state. A subclass writes `act` and `learn`.

    Equal algorithms share their compiled code.
    """

    settings: Any
    optimizer: Optimizer
    """The optimiser holds the network, and the pure functions that train it."""

    @property
    def network(self) -> Network:
        """Returns the Flax module whose weights are `state.network`."""
        return self.optimizer.network

    @functools.cached_property
    def has_parts_on_host(self) -> bool:
        return any(getattr(getattr(self, each.name), "is_on_host", False) for each in fields(self))

    def check(self, spec: EnvSpec, num_envs: int) -> None:
        """Raises ValueError if the algorithm cannot learn from so many copies of this environment."""

    def metric_names(self) -> tuple[str, ...]:
        """Returns the names of the metrics that each update reports for the log."""
        return ("loss",)

    def init(self, network: TrainState, frame: Observation, key: Key) -> State:
        """Returns the first state, given the network's first weights and an example of one frame."""
        names = self.metric_names()
        metrics = RecentMetrics(names, np.int32(0), np.zeros((RECENT_UPDATES, len(names)), np.float32))
        return State(network, np.int32(0), Calibration.blank(frame), jax.device_put(metrics))

    def new_replay(self, frame: Observation, num_envs: int) -> Tree:
        """Returns an empty replay, if the algorithm keeps one."""
        return None

    def policy(self, state: Any) -> Tree:
        """Returns what acting needs of the state."""
        return Policy(state.network.variables, state.steps)

    def act(self, policy: Tree, memory: Tree, observation: Observation, first: Array, key: Key) -> tuple[Tree, ...]:
        """Returns an action for each environment, the new memory, and extras, which come back in the rollout."""
        raise ValueError(f"{type(self).__name__} does not play; it learns from recordings, under the offline loop")

    def observe(
        self, policy: Policy, memory: Tree, observation: Observation, first: Array, noise: Key | None = None
    ) -> tuple[jax.Array, jax.Array, Tree]:
        """Returns the network's outputs, its values if it has any, and the memory with the observation in it."""
        return observe_with_cell(self.network, policy.variables, memory, observation, first, noise)

    def sustained_act(
        self, policy: Tree, memory: Tree, holds: Array, observation: Observation, first: Array, key: Key
    ) -> tuple[Tree, ...]:
        """Calls `act`, with a key for each row if exploration is held. Adds the new holds to its results."""
        if getattr(self.settings, "hold_steps", 1) > 1:
            step = policy.steps if isinstance(policy.steps, jax.core.Tracer) else int(policy.steps)
            holds, key = hold(holds, first, key, self.settings.longest_hold_at(step), self.settings.hold_power)
        return *self.act(policy, memory, observation, first, key), holds

    def values(self, policy: Tree, extras: Tree) -> Array:
        """Returns what the algorithm thought each state was worth as it acted, in points, for level replay."""
        raise NotImplementedError

    def learn(self, state: Any, rollout: Any, key: Key) -> State:
        """Returns the state after a rollout. It must call `watch` or `learn_on_policy`, which count the steps."""
        raise NotImplementedError

    def now(self, state: State) -> ScheduledSettings:
        """Returns the settings, with each schedule's value at the state's step."""
        settings = self.settings.with_inputs(state.inputs) if state.inputs else self.settings
        return ScheduledSettings(self.settings, settings.hyperparameters_at(state.steps))

    def watch(self, state: OwnState, rollout: Rollout, rewards: bool = True) -> OwnState:
        """Counts a rollout's steps, and fits the scaling of every network's inputs, and of `rewards`, to them."""
        network, steps = state.network, state.steps + rollout.valid.sum(dtype=np.int32)
        calibration, constants = state.calibration.watch(
            network.constants, rollout.observation, self.settings.warmup_steps
        )
        network = network if constants is network.constants else network._replace(constants=constants)
        state = state.changed(network=network, calibration=calibration, steps=at_most(steps))
        if units.statistics_in(constants):
            state = self.follow(state, rollout.sample() if rewards else rollout.sample()._replace(reward=None))
        others = {
            name: each for name, each in vars(state).items() if isinstance(each, TrainState) and name != "network"
        }
        stack = getattr(self.settings, "frame_stack", 1)
        return state.changed(**{name: each.scaled_like(state.network, stack) for name, each in others.items()})

    def follow_rewards(self, state: OwnState, rollout: Rollout) -> OwnState:
        return self.follow(state, rollout.sample()._replace(vectors=None))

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
        state = self.follow_rewards(state, rollout)
        return self.watch(when(~state.calibration.is_on, train, state), rollout, rewards=False)


def at_most(count: Numeric, limit: Numeric = _LAST_STEP) -> Numeric:
    """Returns the smaller of a count and a limit. A count that the host loop keeps stays off the device."""
    return jnp.minimum(count, limit) if isinstance(count, jax.Array) else min(count, limit)
