"""Which devices act and which learn."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import jax
from jax.sharding import NamedSharding

from jaxcade.handlers.loops.compiled.devices import Devices
from jaxcade.networks.losses.returns import Batch
from jaxcade.networks.types import Array, Part, Tree


class Roles:
    """The roles say which devices act and which learn.

    A single device does both. Of several, up to one for each group acts, and as many as divide the groups learn.
    """

    def __init__(self, group_sizes: Sequence[int], devices: Sequence[Any] | None = None) -> None:
        devices = devices or jax.local_devices()
        shared = math.gcd(*group_sizes)
        count = max(each for each in range(1, max(len(devices), 2)) if not shared % each)
        self.learning, others = devices[:count], devices[count:]
        self.are_apart = bool(others)
        self.acting = [(others or devices)[index % len(others or devices)] for index in range(len(group_sizes))]
        """This lists the device that acts for each group."""
        self.learners = Devices(sum(group_sizes), self.learning)


@dataclass(frozen=True)
class ShardedBatches:
    """This wraps a replay whose batches are split by rows among the devices."""

    replay: Part
    by_row: NamedSharding

    def add(self, *arguments: Tree) -> Tree:
        return self.replay.add(*arguments)

    def sample(self, *arguments: Tree) -> tuple[Batch, Array, Tree]:
        batch, weights, rows = self.replay.sample(*arguments)
        return jax.lax.with_sharding_constraint(batch, self.by_row), weights, rows

    def prioritize(self, *arguments: Tree) -> Tree:
        return self.replay.prioritize(*arguments)
