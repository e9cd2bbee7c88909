"""Cuts a rollout into batches of just the size that was asked for."""

from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np

from jaxcade.networks.losses.segment import merge_time
from jaxcade.networks.types import Array, Key, Numeric, Tree


@dataclass(frozen=True)
class Minibatches:
    """This class cuts a rollout into batches of one size, so that a pass takes each step once.

    Where the steps do not come out even, a pass's last batch is filled up from its first.
    """

    ticks: int
    lanes: int
    batch_size: int
    in_sequences: bool
    """This says whether steps must come with those before them in their environment, as memory needs."""

    @property
    def size(self) -> int:
        return min(self.batch_size, self.ticks * self.lanes)

    @property
    def count(self) -> int:
        return -(-self.ticks * self.lanes // self.size)

    def epochs(self, key: Key, count: int) -> tuple[jax.Array, jax.Array]:
        """Draws `count` passes over the rollout, and returns what `take` needs for each of their batches."""
        return merge_time(jax.vmap(self.draw)(jax.random.split(key, count)))

    def draw(self, key: Key) -> tuple[jax.Array, jax.Array]:
        """Draws one pass over the rollout, and returns what `take` needs for each of its batches."""
        order_key, offset_key = jax.random.split(key)
        if self.in_sequences:  # the environments that a run of steps lies in, and where in the first it starts
            starts = jnp.arange(self.count)[:, None] * self.size
            span = self.size // self.ticks + 2 * bool(self.size % self.ticks)
            places = (starts // self.ticks + jnp.arange(span)) % self.lanes
            return starts % self.ticks, jax.random.permutation(order_key, self.lanes)[places]
        order = jax.random.permutation(order_key, self.ticks)
        times = (order[:, None] + jax.random.randint(offset_key, (self.lanes,), 0, self.ticks)) % self.ticks
        shape = self.count, self.size
        return jnp.resize(times, shape), jnp.asarray(np.resize(np.arange(self.lanes), shape), jnp.int32)

    def take(self, tree: Tree, drawn: tuple[Array, Array]) -> tuple[Tree, Numeric]:
        """Returns one batch of (T, N) arrays, which has two such axes too, and which of its steps count."""
        times, lanes = drawn
        if self.in_sequences:
            places = jnp.arange(len(lanes)) * self.ticks + jnp.arange(self.ticks)[:, None] - times
            # Whole frames are copied so. With a slice for the times, XLA would transpose them byte by byte.
            taken = jax.tree.map(lambda part: part[np.arange(self.ticks)[:, None], lanes], tree)
            return taken, (places >= 0) & (places < self.size)
        if self.size % self.lanes:
            return jax.tree.map(lambda part: part[times, lanes][None], tree), True
        # As many from each environment, so no step leaves its device.
        of_each_lane = jax.vmap(lambda part, times: part[times], (1, 1))
        return jax.tree.map(lambda part: of_each_lane(part, times.reshape(-1, self.lanes)), tree), True
