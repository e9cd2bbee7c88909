"""A count bonus on a coarse code of the frame."""

from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np

from jaxcade.envs.spec import Observation
from jaxcade.networks.types import Array, Key

_MIX = np.array([0x9E3779B97F4A7C15], np.uint64)
"""2**64 over the golden ratio: multiplying by it spreads nearby numbers far apart."""


@dataclass(frozen=True)
class CellCounts:
    """A frame is as new as its rarest cell: how often that cell has looked like this, to the `-power`.

    Counting whole frames would make each one new wherever traffic or a clock moves by itself. The state is
    `size` counters that looks are hashed to, so it never grows; looks that collide seem more familiar.
    """

    size: int
    cells: int
    shades: int
    power: float

    def init(self, frame: Observation, key: Key) -> Array:
        return np.zeros(self.size, np.float32)  # a float stops counting at 2**24, where an integer would wrap

    def visit(self, counts: Array, frames: Observation) -> tuple[jax.Array, jax.Array]:
        slots = _high_word_of_product(self.keys(frames), np.uint32(self.size))
        counts = counts.at[slots].add(1)
        return counts, counts[slots].min(1) ** -self.power

    def keys(self, frames: Observation) -> jax.Array:
        """(N, cells), from each cell's place and its darkest and brightest shade.

        They are the high words of a 64-bit hash, which is worked in 32-bit words as JAX has no longer ones.
        """
        looks = jnp.concatenate([self._looks(part) for part in jax.tree.leaves(frames)], 2).view(jnp.uint32)
        places, mix = _words(np.arange(looks.shape[2], dtype=np.uint64) * _MIX), _words(_MIX)
        low = looks[0] + places[0]
        high = looks[1] + places[1] + (low < places[0])
        for _ in range(2):
            low ^= high
            low, high = low * mix[0], _high_word_of_product(low, mix[0]) + low * mix[1] + high * mix[0]
        return high

    def _looks(self, frames: Array) -> jax.Array:
        """(2, N, cells). Each number of a vector is a cell, and each colour has cells of its own."""
        extremes = [self._pooled(pick, frames).reshape(len(frames), -1) for pick in (jnp.min, jnp.max)]
        looks = jnp.stack(extremes, dtype=jnp.float32)
        # The range is the frame's own, up to a power of two: some boards go to 1, and some screens to 255.
        shade = jnp.ldexp(np.float32(1 / self.shades), jnp.frexp(jnp.abs(looks).max((0, 2), keepdims=True))[1])
        looks = jnp.floor(looks / shade) * shade
        return jnp.where(looks == 0, 0, looks)  # -0 has other bits

    def _pooled(self, pick: Array, frames: Array) -> jax.Array:
        for axis in (1, 2) if frames.ndim > 2 else ():
            size = -(-frames.shape[axis] // self.cells)
            margins = [(0, -length % size * (each == axis)) for each, length in enumerate(frames.shape)]
            padded = jnp.pad(frames, margins, "edge")
            frames = pick(padded.reshape(*frames.shape[:axis], -1, size, *frames.shape[axis + 1 :]), axis + 1)
        return frames


def _words(numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return numbers.astype(np.uint32), (numbers >> 32).astype(np.uint32)


def _high_word_of_product(a: Array, b: Array) -> jax.Array:
    (a_high, a_low), (b_high, b_low) = ((each >> 16, each & 0xFFFF) for each in (a, b))
    middle = a_high * b_low + (a_low * b_low >> 16)
    return a_high * b_high + (middle >> 16) + (a_low * b_high + (middle & 0xFFFF) >> 16)
