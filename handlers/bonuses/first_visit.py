"""The legacy bonus: a frame is new once."""

import itertools
import math
from typing import Any

import jax
import numpy as np
import xxhash

from jaxcade.envs.spec import Observation


class FirstVisit:
    """This bonus counts a frame as new on its first visit only.

    It knows a frame by which of its pixels are not 0, so on a lit background all frames look alike. On outgrowing
    `limit` keys, `table` forgets the tenth that were seen longest ago.
    """

    def __init__(self, limit: int) -> None:
        self.limit = limit
        self.table: dict[int, int] = {}

    def visit(self, frames: Observation) -> np.ndarray:
        parts = [part.reshape(len(part), math.prod(part.shape[1:])) != 0 for part in jax.tree.leaves(frames)]
        keys = map(xxhash.xxh3_64_intdigest, np.ascontiguousarray(np.packbits(np.concatenate(parts, 1), 1)))
        return np.array([self._count(key) == 1 for key in keys], np.float32)

    def _count(self, key: int) -> int:
        self.table[key] = count = self.table.pop(key, 0) + 1  # a dict keeps its order, so the latest come last
        if len(self.table) > self.limit:
            for stale in list(itertools.islice(self.table, len(self.table) - self.limit + self.limit // 10)):
                del self.table[stale]
        return count

    def get_state(self) -> dict[str, Any]:
        return {"keys": np.fromiter(self.table, np.uint64), "counts": np.fromiter(self.table.values(), np.int64)}

    def set_state(self, state: dict[str, Any]) -> None:
        self.table.clear()
        self.table.update(zip(state["keys"].tolist(), state["counts"].tolist(), strict=True))
