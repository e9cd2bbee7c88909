"""Priorities in a tree of sums, which is searched and updated for a whole batch at once."""

import os
from typing import Any

import numpy as np

from jaxcade.handlers.replay.priority_plot import plot_priorities
from jaxcade.handlers.state.bulk import Bulk

_FAN_OUT = 32
"""Each node has this many children, which takes 4 levels for a million slots.

Each level costs a few NumPy calls, however wide its nodes are.
"""


class SumTree:
    """A sum tree holds a priority for each slot. A slot with priority 0 is not in the tree."""

    def __init__(self, capacity: int) -> None:
        self._levels: list[np.ndarray] = []
        """The levels go from the leaves up. A level has a row of children for each node of the next."""
        nodes = max(capacity, 2)
        while nodes > 1:
            nodes = -(-nodes // _FAN_OUT)
            self._levels.append(np.zeros((nodes, _FAN_OUT)))
        self._set_at = np.zeros(len(self.priorities), np.int64)
        self._clock = 0

    @property
    def priorities(self) -> np.ndarray:
        """Returns each slot's priority, only to be read: nothing but `set` keeps the sums right."""
        return self._levels[0].reshape(-1)

    @property
    def total(self) -> float:
        return float(self._levels[-1].sum())

    def get_size(self) -> int:
        return int(np.count_nonzero(self.priorities))

    def set(self, slots: np.ndarray, priorities: Any) -> None:
        """Sets the priorities of some slots.

        Sums are made anew from their children, so rounding errors never add up.
        """
        self.priorities[slots] = priorities
        self._set_at[slots] = self._clock + np.arange(len(slots))
        self._clock += len(slots)
        for children, parents in zip(self._levels, self._levels[1:], strict=False):
            slots = slots // _FAN_OUT
            parents.reshape(-1)[slots] = children[slots].sum(1)

    def find(self, masses: np.ndarray) -> np.ndarray:
        """Returns the slot that each mass falls in, with all priorities laid end to end. It is never an empty one."""
        rows, nodes = np.arange(len(masses)), np.zeros(len(masses), int)
        for level in reversed(self._levels):
            ends = level[nodes].cumsum(1)
            masses = np.minimum(masses, np.nextafter(ends[:, -1], 0))
            children = (ends <= masses[:, None]).sum(1)
            masses = masses - np.where(children > 0, ends[rows, children - 1], 0)
            nodes = nodes * _FAN_OUT + children
        return nodes

    def ranked(self, count: int) -> np.ndarray:
        """Returns the slots of the `count` highest priorities, highest first. Of equal ones, the latest set leads."""
        slots = np.flatnonzero(self.priorities)
        if 0 < count < len(slots):
            slots = slots[self.priorities[slots] >= np.partition(self.priorities[slots], -count)[-count]]
        return slots[np.lexsort((self._set_at[slots], self.priorities[slots]))[::-1][:count]]

    def moved(self, slots: np.ndarray, capacity: int) -> "SumTree":
        """Returns a new tree that has these slots' priorities in its first slots."""
        tree, order = SumTree(capacity), np.argsort(self._set_at[slots])
        tree.set(order, self.priorities[slots[order]])
        return tree

    def plot(self, file: str | os.PathLike | None = None) -> None:
        """Draws the priorities in a window, or else to `file`, which without a display is `priorities.png`."""
        plot_priorities(self.priorities, file)

    def get_state(self) -> dict[str, Any]:
        return {"priorities": Bulk(self.priorities), "set_at": Bulk(self._set_at), "clock": self._clock}

    def set_state(self, state: dict[str, Any]) -> None:
        state["priorities"].copy_to(self.priorities)
        state["set_at"].copy_to(self._set_at)
        self._clock = state["clock"]
        for children, parents in zip(self._levels, self._levels[1:], strict=False):
            parents.reshape(-1)[: len(children)] = children.sum(1)
