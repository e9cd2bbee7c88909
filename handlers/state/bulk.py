"""Arrays that are too large to be in memory twice."""

from typing import Any

import numpy as np

from jaxcade.handlers.state.chunks import Chunks


class Bulk:
    """`Bulk` wraps an array in `get_state` that is too large to be in memory twice.

    `set_state` then gets an object with the same `copy_to`.
    """

    def __init__(self, array: np.ndarray) -> None:
        self.array = array

    def copy_to(self, out: np.ndarray) -> None:
        _check_fit(self.array.dtype, self.array.shape, out)
        np.copyto(out, self.array)


class StoredBulk:
    """A stored bulk array goes from the disk straight into its owner's memory."""

    def __init__(self, dtype: np.dtype, shape: tuple[int, ...], chunks: Chunks, names: list[str]) -> None:
        self._dtype, self._shape, self._chunks, self._names = dtype, shape, chunks, names

    def copy_to(self, out: np.ndarray) -> None:
        _check_fit(self._dtype, self._shape, out)
        self._chunks.read(self._names, out)


def _check_fit(dtype: Any, shape: tuple[int, ...], out: np.ndarray) -> None:
    if (dtype, shape) != (out.dtype, out.shape):
        raise ValueError(f"the state holds an array of {dtype} {shape} where one of {out.dtype} {out.shape} belongs")
