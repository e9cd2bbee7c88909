"""From a learner's action index to the action that an environment's space defines."""

import math
from typing import Any

import numpy as np
from gymnasium import spaces

from jaxcade.envs.spaces import choices_of, is_discrete, leaves, map_leaves

MAX_ACTIONS = 4096


class Actions:
    """Every member of a finite space. Several branches give every combination, the last changing fastest."""

    def __init__(self, space: spaces.Space, name: str = "this environment") -> None:
        ranges = {path: _range_of(leaf, name) for path, leaf in leaves(space)}
        sizes = [int(size) for _, each in ranges.values() for size in each.flat]
        if (count := math.prod(sizes)) > MAX_ACTIONS:
            raise ValueError(
                f"{name} has {f'{count:,}' if count < 1e15 else 'too many'} actions; the limit is {MAX_ACTIONS:,}"
            )
        ends = np.cumsum([each.size for _, each in ranges.values()])
        columns = np.split(np.array(list(np.ndindex(*sizes))), ends[:-1], axis=1)
        self._space, self._count = space, count
        self.are_indices = isinstance(space, spaces.Discrete) and not space.start
        self._tables = {
            path: (column.reshape(count, *leaf.shape) + ranges[path][0]).astype(leaf.dtype)
            for (path, leaf), column in zip(leaves(space), columns, strict=True)
        }

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, index: Any) -> Any:
        """One action, or for an array of indices a batch in the form that vector environments take."""
        library = index.__array_namespace__() if hasattr(index, "__array_namespace__") else np
        return map_leaves(lambda path, _: library.asarray(self._tables[path]).take(index, 0), self._space)


def _range_of(space: Any, name: str) -> tuple[Any, np.ndarray]:
    """The first value of each branch, and how many it has."""
    if is_discrete(space):
        return space.start, choices_of(space)
    if isinstance(space, spaces.MultiBinary):
        return 0, np.full(space.shape, 2)
    if isinstance(space, spaces.Box) and space.dtype.kind != "f":  # type: ignore[union-attr]
        return space.low, space.high.astype(float) - space.low + 1
    is_box = isinstance(space, spaces.Box)
    can_be_cut_up = is_box and len(space.shape) == 1 and space.is_bounded()
    raise ValueError(
        f"{name} has {'continuous ' * is_box}actions from {space}, and these learners choose among discrete ones"
        + ". A Gymnasium environment can be wrapped in gymnasium.wrappers.DiscretizeAction(env, bins)." * can_be_cut_up
    )
