"""The legacy library's ordered container."""

import bisect
import math
import os
from collections.abc import Callable
from operator import itemgetter
from typing import Any

import numpy as np

from jaxcade.handlers.replay.priority_plot import plot_priorities


class BinaryTree:
    """This container keeps pairs of a value and anything else, in order of their values.

    Of equal values, the later one counts as larger.
    """

    def __init__(self) -> None:
        self._pairs: list[tuple[float, Any]] = []

    def insert(self, val: float, extra_vals: Any = None) -> None:
        if math.isnan(val):
            raise ValueError("NaN has no place in an order")
        bisect.insort(self._pairs, (val, extra_vals), key=itemgetter(0))

    def pop_max(self) -> tuple[float, Any]:
        return self._pop(-1)

    def pop_min(self) -> tuple[float, Any]:
        return self._pop(0)

    def get_size(self) -> int:
        return len(self._pairs)

    def update_extra_vals(self, compare_fn: Callable[[Any], bool], update_fn: Callable[[Any], Any]) -> None:
        """Replaces each `extra_vals` that passes `compare_fn` by `update_fn` of it."""
        self._pairs = [(val, update_fn(extra) if compare_fn(extra) else extra) for val, extra in self._pairs]

    def plot(self, file: str | os.PathLike | None = None) -> None:
        """Draws the values above 0 in a window, or else to `file`, which without a display is `priorities.png`."""
        plot_priorities(np.array([val for val, _ in self._pairs], float), file)

    def _pop(self, index: int) -> tuple[float, Any]:
        if not self._pairs:
            raise IndexError("the tree is empty")
        return self._pairs.pop(index)
