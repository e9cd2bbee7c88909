"""What is read from an environment's `info`, for one environment or for a copy in a vector of them."""

import itertools
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

MAX_NUMBERS = 32


def reported_episode(info: Any) -> tuple[Any, Any]:
    """Returns the episode's return and length as a wrapper for episode statistics has reported them, or Nones."""
    episode = entry(info, "episode")
    return entry(episode, "r"), entry(episode, "l")


def entry(info: Any, key: str) -> Any:
    return info.get(key) if isinstance(info, Mapping) else None


def numbers_in(info: Any) -> dict[str, float]:
    """Returns the first `MAX_NUMBERS` single numbers and booleans in an `info`, as floats."""
    items = info.items() if isinstance(info, Mapping) else ()
    numbers = ((key, float(value)) for key, value in items if isinstance(key, str) and _is_number(value))
    return dict(itertools.islice(numbers, MAX_NUMBERS))


def numbers_by_row(columns: Mapping[str, Any], rows: np.ndarray) -> Iterator[tuple[int, dict[str, float]]]:
    """Yields each of the rows with its numbers, from a JAX environment's arrays, which are read flat."""
    for row in rows.tolist() if columns else ():
        yield row, numbers_in({name: np.asarray(column).flat[row] for name, column in columns.items()})


def of_copy(info: Any, index: int) -> dict[str, Any]:
    """Returns one copy's `info`, from a vector environment's dict of arrays or its list of dicts."""
    if isinstance(info, list):
        return info[index]
    own: dict[str, Any] = {}
    for key, value in info.items() if isinstance(info, Mapping) else ():
        is_flags = isinstance(key, str) and key.startswith("_") and key[1:] in info
        if is_flags or not info.get(f"_{key}", {index: True})[index]:
            continue
        if isinstance(value, Mapping):
            own[key] = of_copy(value, index)
        elif isinstance(value, list | tuple) or np.ndim(value):
            own[key] = value[index] if index < len(value) else None
    return own


def _is_number(value: Any) -> bool:
    if isinstance(value, np.ndarray | np.generic):
        return not value.ndim and value.dtype.kind in "biuf" and bool(np.isfinite(value))
    return isinstance(value, int | float) and abs(value) < 1e300
