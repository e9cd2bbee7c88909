"""A count bonus on a coarse code of the frame."""

from typing import Any

import jax
import numpy as np

from jaxcade.envs.spec import Observation

_MIX = np.uint64(0x9E3779B97F4A7C15)
"""2**64 over the golden ratio: multiplying by it spreads nearby numbers far apart."""


class CellCounts:
    """A frame is as new as its rarest cell: how often that cell has looked like this, to the `-power`.

    Counting whole frames would make each one new wherever traffic or a clock moves by itself. The table is
    `size` counters that looks are hashed to, so it never grows; looks that collide seem more familiar.
    """

    def __init__(self, size: int, cells: int, shades: int, power: float) -> None:
        self._counts = np.zeros(size, np.float32)  # a float stops counting at 2**24, where an integer would wrap
        self._cells, self._shades, self._power = cells, shades, power

    def visit(self, frames: Observation) -> np.ndarray:
        slots = (self.keys(frames) >> 32) * len(self._counts) >> 32
        np.add.at(self._counts, slots.ravel(), np.float32(1))
        return self._counts[slots].min(1) ** -self._power

    def keys(self, frames: Observation) -> np.ndarray:
        """(N, cells), from each cell's place and its darkest and brightest shade. No process's salt enters them."""
        looks = np.concatenate([self._looks(part) for part in jax.tree.leaves(frames)], 1)
        keys = looks.view(np.uint64)[..., 0] + np.arange(looks.shape[1], dtype=np.uint64) * _MIX
        for _ in range(2):
            keys = (keys ^ keys >> 32) * _MIX
        return keys

    def _looks(self, frames: np.ndarray) -> np.ndarray:
        """(N, cells, 2). Each number of a vector is a cell, and each colour has cells of its own."""
        extremes = [self._pooled(pick, frames).reshape(len(frames), -1) for pick in (np.minimum, np.maximum)]
        looks = np.stack(extremes, -1, dtype=np.float32)
        # The range is the frame's own, up to a power of two: some boards go to 1, and some screens to 255.
        shade = np.ldexp(np.float32(1 / self._shades), np.frexp(np.abs(looks).max((1, 2), keepdims=True))[1])
        return np.floor(looks / shade) * shade + np.float32(0)  # which makes -0 into 0

    def _pooled(self, pick: np.ufunc, frames: np.ndarray) -> np.ndarray:
        for axis in (1, 2) if frames.ndim > 2 else ():
            lines = frames.swapaxes(0, axis)
            size = -(-len(lines) // self._cells)
            pooled = lines[::size].copy(order="K")
            for offset in range(1, size):
                later = lines[offset::size]
                pick(pooled[: len(later)], later, out=pooled[: len(later)])
            frames = pooled.swapaxes(0, axis)
        return frames

    def get_state(self) -> dict[str, Any]:
        return {"counts": self._counts.copy()}

    def set_state(self, state: dict[str, Any]) -> None:
        self._counts[:] = state["counts"]
