"""A text travels as a row of its Unicode code points, padded with zeros, so replay and compiled code need no strings.

The parts of an observation that are text have names of their own kind, by which a network knows them.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np

from jaxcade.masks import without_mask

MAX_CHARACTERS = 1 << 16
_MARK = "~text "


def encode(texts: Iterable[str], size: int) -> np.ndarray:
    """Returns a row of `size` code points for each text, none of which may be longer."""
    return np.array(list(texts), f"U{size}").view(np.int32).reshape(-1, size)


def decode(rows: Any) -> list[str]:
    rows = np.ascontiguousarray(rows, np.int32)
    return rows.view(f"U{rows.shape[-1]}").ravel().tolist()


def marked(name: str) -> str:
    return _MARK + name


def is_marked(name: object) -> bool:
    return str(name).startswith(_MARK)


def texts_in(observation: Any) -> dict[str, Any]:
    """Returns the parts of an observation that are text, by the environment's own names for them."""
    names = sorted(filter(is_marked, observation)) if isinstance(observation, dict) else []
    return {name.removeprefix(_MARK): observation[name] for name in names}


def numbers_in(observation: Any) -> Any:
    """Returns the frames and vectors of an observation, without its mask and its texts."""
    seen = without_mask(observation)
    return {name: part for name, part in seen.items() if not is_marked(name)} if isinstance(seen, dict) else seen
