"""A count bonus on a coarse code of the frame."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from types import ModuleType

import jax
import numpy as np

from jaxcade.envs.spec import Observation
from jaxcade.networks.types import Array, Key

_MIX = np.array([0x9E3779B97F4A7C15], np.uint64)
"""This multiplier is 2**64 over the golden ratio, and spreads nearby numbers far apart."""


@dataclass(frozen=True)
class CellCounts:
    """This bonus rates a frame by its rarest cell: how often that cell has looked like this, to the `-power`.

    Counting whole frames would make each one new wherever traffic or a clock moves by itself. The state is
    `size` counters that looks are hashed to, so it never grows; looks that collide seem more familiar.
    """

    size: int
    cells: int
    shades: int
    power: float
    takes_numpy = True
    """This bonus takes NumPy arrays on the host, where that is quicker than a compiled call."""

    def init(self, frame: Observation, key: Key) -> Array:
        return np.zeros(self.size, np.float32)  # a float stops counting at 2**24, where an integer would wrap

    def visit(self, counts: Array, frames: Observation) -> tuple[Array, Array]:
        xp = np if isinstance(counts, np.ndarray) else jax.numpy
        looks = xp.concatenate([self._looks(part, xp) for part in jax.tree.leaves(frames)], 2).view(np.uint32)
        places = np.arange(looks.shape[2], dtype=np.uint64) * _MIX
        slots: Array = (_slots if xp is np else _slots_by_words)(looks, places, self.size)
        if isinstance(counts, np.ndarray):
            np.add.at(counts, slots.ravel(), np.float32(1))
        else:
            counts = counts.at[slots].add(1)
        return counts, counts[slots].min(1) ** -self.power

    def _looks(self, frames: Array, xp: ModuleType) -> Array:
        """Returns the darkest and the brightest shade of each cell, as (2, N, cells).

        Each number of a vector is a cell, and each colour has cells of its own.
        """
        extremes = [self._pooled(pick, frames, xp).reshape(len(frames), -1) for pick in (xp.minimum, xp.maximum)]
        looks = xp.stack(extremes, dtype=np.float32)
        # The range is the frame's own, up to a power of two: some boards go to 1, and some screens to 255.
        shade = xp.ldexp(np.float32(1 / self.shades), xp.frexp(abs(looks).max((0, 2), keepdims=True))[1])
        looks = xp.floor(looks / shade) * shade
        return xp.where(looks == 0, 0, looks)  # -0 has other bits

    def _pooled(self, pick: Callable, frames: Array, xp: ModuleType) -> Array:
        for axis in (1, 2) if frames.ndim > 2 else ():
            lines = frames.swapaxes(0, axis)
            size = -(-len(lines) // self.cells)
            if spare := -len(lines) % size:
                lines = xp.concatenate([lines, lines[-1:].repeat(spare, 0)])
            frames = functools.reduce(pick, [lines[offset::size] for offset in range(size)]).swapaxes(0, axis)
        return frames


def _slots(looks: np.ndarray, places: np.ndarray, size: int) -> np.ndarray:
    """Returns each cell's counter slot, which is a hash of its look and place. No process's salt enters it."""
    keys = looks[0] + (looks[1].astype(np.uint64) << 32) + places
    for _ in range(2):
        keys = (keys ^ keys >> 32) * _MIX
    return (keys >> 32) * size >> 32


def _slots_by_words(looks: Array, places: np.ndarray, size: int) -> Array:
    """Returns the same slots as `_slots`, in 32-bit words for JAX, which has no 64-bit numbers."""
    (low, high), mix = _words(places), _words(_MIX)
    low, high = looks[0] + low, looks[1] + high + (looks[0] + low < low)
    for _ in range(2):
        low ^= high
        low, high = low * mix[0], _high_word_of_product(low, mix[0]) + low * mix[1] + high * mix[0]
    return _high_word_of_product(high, np.array(size, np.uint32))


def _words(numbers: np.ndarray) -> tuple[Array, Array]:
    return numbers.astype(np.uint32), (numbers >> 32).astype(np.uint32)


def _high_word_of_product(a: Array, b: Array) -> Array:
    (a_high, a_low), (b_high, b_low) = ((each >> 16, each & 0xFFFF) for each in (a, b))
    middle = a_high * b_low + (a_low * b_low >> 16)
    return a_high * b_high + (middle >> 16) + (a_low * b_high + (middle & 0xFFFF) >> 16)
