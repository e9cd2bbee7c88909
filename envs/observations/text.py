"""The text in an observation space, and how a game's strings become rows of code points."""

from typing import Any

import numpy as np
from gymnasium import spaces

from jaxcade import texts

_UNSTATED_LENGTH = 256
"""A space of strings that states no length, such as MiniGrid's mission, gets room for this many characters."""


class Characters(spaces.Box):
    """This space stands for a text, as the row of code points that carries it."""

    def __init__(self, max_length: int) -> None:
        super().__init__(0, 0x10FFFF, (min(max(max_length, 1), texts.MAX_CHARACTERS),), np.int32)

    def encoded(self, value: Any) -> Any:
        """Returns the code points of a string or of a batch of strings. Code points stay as they are."""
        batch = [value] if isinstance(value, str) else value
        if not (isinstance(batch, list | tuple | np.ndarray) and np.iterable(batch)):
            return value
        if not all(isinstance(each, str) for each in batch):
            return value
        if (longest := max(map(len, batch), default=0)) > self.shape[0]:
            raise ValueError(f"a text of {longest:,} characters, where there is room for {self.shape[0]:,}")
        rows = texts.encode(batch, self.shape[0])
        return rows[0] if isinstance(value, str) else rows

    def __repr__(self) -> str:
        return f"text of up to {self.shape[0]:,} characters"


def with_characters(space: spaces.Space) -> spaces.Space:
    """Returns a space with `Characters` in place of each space of strings."""
    if isinstance(space, spaces.Dict):
        return spaces.Dict([(key, with_characters(part)) for key, part in space.items()])
    if isinstance(space, spaces.Tuple):
        return spaces.Tuple(map(with_characters, space))
    is_text = getattr(getattr(space, "dtype", None), "kind", "") in ("U", "S")
    return Characters(getattr(space, "max_length", _UNSTATED_LENGTH)) if is_text else space


def without_text(space: spaces.Space) -> spaces.Space:
    """Returns a space without the parts of a `Dict` that are text."""
    if not isinstance(space, spaces.Dict):
        return space
    return spaces.Dict([(key, without_text(part)) for key, part in space.items() if not isinstance(part, Characters)])
