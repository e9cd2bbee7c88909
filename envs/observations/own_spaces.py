"""An environment's own spaces, from before any conversion, and their form in a file."""

import json
import math
from typing import Any, NamedTuple, Self

import numpy as np
from gymnasium import spaces

from jaxcade.envs.observations.text import Characters

MAX_TEXT_BYTES = 1 << 16
MAX_NUMBERS = 1 << 25
"""One observation may hold this many numbers, so that a damaged file cannot ask for more memory.

A 4K colour picture fits.
"""
MOST_BOUNDS = 32
"""The bounds of an array in an observation are recorded only if it has at most this many entries."""


class OwnSpaces(NamedTuple):
    observation: spaces.Space
    action: spaces.Space
    is_jax: bool
    """This flag marks JAX environments, which were read by other rules than Gymnasium's where no layout is recorded."""

    def to_json(self) -> dict[str, Any] | None:
        """Returns the spaces as JSON data, without the bounds of large observations.

        It returns None if they are too large or too odd to write.
        """
        try:
            text = json.dumps({"observation": _dump(self.observation), "action": _dump(self.action, bounds=True)})
        except TypeError:
            return None
        data = json.loads(text) | {"is_jax": self.is_jax}
        return data if len(text) <= MAX_TEXT_BYTES and _numbers(data["observation"]) <= MAX_NUMBERS else None

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Self:
        try:
            if max(_numbers(data["observation"]), _numbers(data["action"])) > MAX_NUMBERS:
                raise ValueError(f"over {MAX_NUMBERS:,} numbers")
            return cls(_space(data["observation"]), _space(data["action"]), bool(data["is_jax"]))
        except (AssertionError, KeyError, OverflowError, RecursionError, TypeError, ValueError) as error:
            raise ValueError(f"the stored description of the environment's spaces is damaged ({error!r})") from error


def box(shape: tuple[int, ...], dtype: Any) -> spaces.Box:
    """Returns a `Box` of this shape and type, whose bounds stand for nothing."""
    return spaces.Box(0, 1, shape, dtype)


def _dump(space: Any, bounds: bool = False) -> dict[str, Any]:
    match space:
        case spaces.Dict() if all(isinstance(key, str | int) for key in space):
            return {"type": "Dict", "keys": list(space), "parts": [_dump(each, bounds) for each in space.values()]}
        case spaces.Tuple():
            return {"type": "Tuple", "parts": [_dump(each, bounds) for each in space]}
        case spaces.Discrete():
            return {"type": "Discrete", "n": int(space.n), "start": int(space.start), "dtype": str(space.dtype)}
        case spaces.MultiDiscrete():
            sizes = {"n": space.nvec.tolist(), "start": space.start.tolist()}
            return {"type": "MultiDiscrete", **sizes, "dtype": str(space.dtype)}
        case spaces.MultiBinary():
            return {"type": "MultiBinary", "shape": space.shape}
        case Characters():
            return {"type": "Characters", "shape": space.shape}
        case spaces.Text():
            lengths = {"min_length": space.min_length, "shape": [space.max_length]}
            return {"type": "Text", **lengths, "characters": space.characters}
        case spaces.Box():
            has_bounds = bounds or space.low.size <= MOST_BOUNDS
            ends = {"low": space.low.tolist(), "high": space.high.tolist()} if has_bounds else {}
            return {"type": "Box", "shape": space.shape, "dtype": str(space.dtype), **ends}
    raise TypeError(f"cannot describe {space}")


def _space(data: dict[str, Any]) -> spaces.Space:
    match data["type"]:
        case "Dict":
            return spaces.Dict(list(zip(data["keys"], map(_space, data["parts"]), strict=True)))
        case "Tuple":
            return spaces.Tuple(map(_space, data["parts"]))
        case "Discrete":
            return spaces.Discrete(data["n"], start=data["start"], dtype=data["dtype"])
        case "MultiDiscrete":
            return spaces.MultiDiscrete(data["n"], data["dtype"], start=data["start"])
        case "MultiBinary":
            return spaces.MultiBinary(data["shape"])
        case "Characters":
            return Characters(*data["shape"])
        case "Text":
            return spaces.Text(*data["shape"], min_length=data["min_length"], charset=data["characters"])
        case "Box" if "low" in data:
            low, high = (np.array(data[end], data["dtype"]) for end in ("low", "high"))
            return spaces.Box(low, high, dtype=data["dtype"])
        case "Box":
            return box(tuple(data["shape"]), data["dtype"])
    raise ValueError(f"unknown space {data['type']!r}")


def _numbers(data: dict[str, Any]) -> float:
    """Returns how many numbers a member of the described space holds, with discrete parts one-hot."""
    if "parts" in data:
        return sum(map(_numbers, data["parts"]))
    return abs(math.prod(map(float, data["shape"])) if "shape" in data else np.sum(data["n"], dtype=float))
