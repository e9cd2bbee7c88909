"""Spreads environments over devices, which may belong to several processes."""

import os
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import jax
import numpy as np
import psutil
from jax.experimental import multihost_utils
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from jaxcade.handlers.overrides import UnsuitableLoop
from jaxcade.memory_limit import memory_limit
from jaxcade.networks.types import Array, Tree

MOST_MEMORY_SHARE = 0.9
SHARERS = "JAXCADE_MEMORY_SHARERS"
"""A sweep sets this environment variable to the number of runs that it has going on this machine."""


class Devices:
    """`Devices` places arrays on the devices, which may belong to several processes.

    An array with a row for each environment is split by rows, and any other is whole on each device.
    """

    def __init__(self, num_envs: int, devices: Sequence[Any] | None = None) -> None:
        devices = devices or jax.devices()
        if num_envs % len(devices):
            raise UnsuitableLoop(f"num_envs ({num_envs}) must be a multiple of the number of devices ({len(devices)})")
        mesh = Mesh(np.array(devices), "lanes")
        self._num_envs, self.by_lane = num_envs, NamedSharding(mesh, PartitionSpec("lanes"))
        self.whole = NamedSharding(mesh, PartitionSpec())
        self._is_alone = self.whole.is_fully_addressable
        self._make_whole = jax.jit(lambda tree: tree, out_shardings=self.whole)

    def free_bytes(self) -> int:
        """Returns the bytes of memory that are free on all the devices together, by this process's own."""
        own: Any = self.whole.addressable_devices
        figures = [device.memory_stats() for device in own]
        if all(figures):
            return self.whole.num_devices * min(each["bytes_limit"] - each["bytes_in_use"] for each in figures)
        return min(psutil.virtual_memory().available, memory_limit() // int(os.environ.get(SHARERS, 1)))

    def check_room(self, replay: Tree, share: float) -> None:
        """Refuses a replay that needs more than a share of the free memory."""
        needed, free = sum(getattr(part, "nbytes", 0) for part in jax.tree.leaves(replay)), self.free_bytes()
        if needed > share * free:
            raise UnsuitableLoop(
                f"this replay needs {needed / 1e9:,.1f} GB, over {share:.0%} of the {free / 1e9:,.1f} GB that "
                "are free on the device; free some, or start a run with a lower replay_capacity or the host loop"
            )

    def shardings(self, tree: Tree) -> Tree:
        return jax.tree.map(lambda x: self.by_lane if np.shape(x)[:1] == (self._num_envs,) else self.whole, tree)

    def place(self, tree: Tree, shardings: Tree) -> Tree:
        """Puts arrays that every process has on the devices, with the given shardings."""
        if self._is_alone:
            return jax.device_put(tree, shardings, may_alias=False)

        def placed(x: Array, sharding: NamedSharding) -> jax.Array:
            return jax.make_array_from_callback(np.shape(x), sharding, (x if np.ndim(x) else np.asarray(x)).__getitem__)

        return jax.tree.map(placed, tree, jax.tree.broadcast(shardings, tree))

    def fetch(self, tree: Tree) -> Tree:
        """Returns the tree as whole NumPy arrays. All processes must ask together."""
        if self._is_alone:
            return jax.device_get(tree)
        with self.together():
            return jax.tree.map(lambda x: np.asarray(x.addressable_data(0)), self._make_whole(tree))

    def from_leader(self, tree: Tree) -> Tree:
        """Returns the tree that process 0 passes. All processes must ask together, with the same shapes."""
        if self._is_alone:
            return tree
        tree = jax.tree.map(np.asarray, tree)
        with self.together():
            sent = multihost_utils.broadcast_one_to_all(tree)
        return jax.tree.map(lambda new, old: new.astype(old.dtype), sent, tree)

    @contextmanager
    def together(self) -> Iterator[None]:
        """Wraps work that needs every process, and raises ConnectionError if one is lost.

        JAX reports such a loss as either of two errors.
        """
        try:
            yield
        except (jax.errors.JaxRuntimeError, ValueError) as error:
            if self._is_alone:
                raise
            raise ConnectionError(f"the processes could not go on together ({error})") from error

    def check_agreement(self, description: str) -> None:
        """Raises ValueError if the processes' descriptions differ, as they would then wait for each other for ever."""
        if not self._is_alone and np.ptp(
            multihost_utils.process_allgather(np.uint32(zlib.crc32(description.encode())))
        ):
            raise ValueError("the processes differ in their environment, seed or settings; give each the same")
