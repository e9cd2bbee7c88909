"""A state as JSON, and back. Only values come out of it: no class is named, and nothing is imported."""

import base64
from typing import Any

import jax
import numpy as np

from jaxcade.handlers.state.bulk import Bulk, StoredBulk
from jaxcade.handlers.state.chunks import Chunks

MAX_DEPTH = 64
_INLINE_BYTES = 64 << 10
_NUMBERS = "biufc"
_CONTAINERS = (list, tuple, dict)
"""Only these very container types can be saved.

A subclass, such as a Counter, would come back as its base, and fail only after a resume.
"""


class Encoder:
    """An encoder turns a state into JSON values, and writes large arrays to `chunks` as it meets them."""

    def __init__(self, chunks: Chunks) -> None:
        self._chunks = chunks
        self.chunk_names: set[str] = set()

    def encode(self, value: Any, path: tuple[Any, ...] = ()) -> Any:
        if len(path) > MAX_DEPTH:
            raise ValueError(f"the state is nested over the limit of {MAX_DEPTH} levels at {_spell(path[:4])}")
        match value:
            case Bulk():
                return {"bulk": self._array(value.array, path, inline_bytes=-1)}
            case np.generic() if not isinstance(value, str | bytes):
                return {"scalar": self._array(np.asarray(value), path)}
            case np.ndarray() | jax.Array():
                return {"array": self._array(np.asarray(value), path)}
            case None | bool() | int() | float() | str():
                return value
            case bytes():
                return {"bytes": self._array(np.frombuffer(value, np.uint8), path)}
            case list() | tuple() if type(value) in _CONTAINERS:
                items = [self.encode(item, (*path, index)) for index, item in enumerate(value)]
                return items if isinstance(value, list) else {"tuple": items}
            case dict() if type(value) in _CONTAINERS:
                return {"dict": [[self.encode(key, path), self.encode(value[key], (*path, key))] for key in value]}
        raise _unsavable(type(value).__name__, path)

    def _array(self, array: np.ndarray, path: tuple[Any, ...], inline_bytes: int = _INLINE_BYTES) -> dict[str, Any]:
        if array.dtype.kind not in _NUMBERS:
            raise _unsavable(f"{array.dtype} array", path)
        layout = {"dtype": array.dtype.str, "shape": array.shape}
        if array.nbytes <= inline_bytes:
            return layout | {"base64": base64.b64encode(array.tobytes()).decode()}
        names = self._chunks.write(array)
        self.chunk_names.update(names)
        return layout | {"chunks": names}


def decode(data: Any, chunks: Chunks) -> Any:
    match data:
        case list():
            return [decode(item, chunks) for item in data]
        case {"tuple": items}:
            return tuple(decode(items, chunks))
        case {"dict": pairs}:
            return dict(decode(pairs, chunks))
        case {"bulk": stored}:
            return StoredBulk(_dtype(stored), tuple(stored["shape"]), chunks, stored["chunks"])
        case {"array": stored}:
            return _array(stored, chunks)
        case {"scalar": stored}:
            return _array(stored, chunks)[()]
        case {"bytes": stored}:
            return _array(stored, chunks).tobytes()
    return data


def _array(stored: dict[str, Any], chunks: Chunks) -> np.ndarray:
    if "base64" in stored:
        return np.frombuffer(base64.b64decode(stored["base64"]), _dtype(stored)).reshape(stored["shape"]).copy()
    array = np.empty(stored["shape"], _dtype(stored))
    chunks.read(stored["chunks"], array)
    return array


def _dtype(stored: dict[str, Any]) -> np.dtype:
    dtype = np.dtype(stored["dtype"])
    if dtype.kind not in _NUMBERS:
        raise ValueError(f"a state holds only arrays of numbers, not of {dtype}")
    return dtype


def _unsavable(kind: str, path: tuple[Any, ...]) -> ValueError:
    return ValueError(
        f"cannot save the {kind} at {_spell(path)}: let get_state return numbers, text, bytes, "
        "arrays of numbers, and plain lists, tuples and dicts of those"
    )


def _spell(path: tuple[Any, ...]) -> str:
    return ".".join(map(str, path))
