"""What an algorithm is: a frozen set of parts, and pure functions over one state. Every loop calls the same ones."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self, TypeVar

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


class RecentMetrics(NamedTuple):
    """A ring of what the last updates reported."""

    added: Array
    rings: Metrics

    def add(self, metrics: Metrics) -> Self:
        slot = self.added % RECENT_UPDATES
        return type(self)(self.added + 1, {name: ring.at[slot].set(metrics[name]) for name, ring in self.rings.items()})

    def rows(self) -> list[dict[str, float]]:
        slots = np.arange(int(self.added))[-RECENT_UPDATES:] % RECENT_UPDATES
        columns = [np.asarray(ring)[slots].tolist() for ring in self.rings.values()]
        return [dict(zip(self.rings, row, strict=True)) for row in zip(*columns, strict=True)]


class State(struct.PyTreeNode):
    """All that changes as an algorithm learns. One that needs more derives its own."""

    network: TrainState
    steps: Array
    """What schedules count. It stays at the end of all of them, and so cannot overflow."""
    calibration: Calibration
    metrics: RecentMetrics
    replay: Tree = None
    """Its arrays with a row for each environment are sharded along with those."""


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
        rings = dict.fromkeys(self.metric_names(), np.zeros(RECENT_UPDATES, np.float32))
        return State(network, np.int32(0), Calibration.blank(frame), RecentMetrics(np.int32(0), rings))

    def new_replay(self, frame: Observation, num_envs: int) -> Tree:
        """An empty one, if it keeps any."""
        return None

    def policy(self, state: Any) -> Tree:
        return Policy(state.network.variables, state.steps)

    def act(self, policy: Tree, memory: Tree, observation: Observation, first: Array, key: Key) -> tuple[Tree, ...]:
        """An action for each environment, the new memory, and extras, which come back in the rollout."""
        raise ValueError(f"{type(self).__name__} does not play; it learns from recordings, under the offline loop")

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
        least = min if isinstance(steps, np.generic) else jnp.minimum
        return state.replace(network=network, calibration=calibration, steps=least(steps, _LAST_STEP))


_LAST_STEP = np.int32(LAST_SCHEDULED_STEP)
