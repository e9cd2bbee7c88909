"""Gymnasium's spaces in the form that Minari's metadata has them."""

import json
from collections.abc import Iterator
from typing import Any

import numpy as np
from gymnasium import spaces

from jaxcade.envs.observations.spaces import part_name, space_of
from jaxcade.envs.observations.text import Characters
from jaxcade.envs.spec import EnvSpec

Description = dict[str, Any]


def describe(space: Any) -> Description:
    match space:
        case spaces.Dict():
            return {"type": "Dict", "subspaces": {str(key): describe(part) for key, part in space.items()}}
        case spaces.Tuple():
            return {"type": "Tuple", "subspaces": list(map(describe, space))}
        case spaces.Discrete():
            return {"type": "Discrete", "dtype": str(space.dtype), "start": int(space.start), "n": int(space.n)}
        case spaces.MultiDiscrete():
            sizes = {"nvec": space.nvec.tolist(), "start": space.start.tolist()}
            return {"type": "MultiDiscrete", "dtype": str(space.dtype), **sizes}
        case spaces.MultiBinary():
            return {"type": "MultiBinary", "n": space.shape[0] if len(space.shape) == 1 else list(space.shape)}
        case Characters():
            return describe(spaces.Text(*space.shape, min_length=0))
        case spaces.Text():
            lengths = {"max_length": space.max_length, "min_length": space.min_length}
            return {"type": "Text", **lengths, "charset": space.characters}
    bounds = {"low": space.low.tolist(), "high": space.high.tolist()}
    return {"type": "Box", "dtype": str(space.dtype), "shape": list(space.shape), **bounds}


def widest_box(shape: tuple[int, ...], dtype: Any) -> spaces.Box:
    kind = np.dtype(dtype).kind
    limits: Any = np.iinfo(dtype) if kind in "iu" else None
    low, high = (limits.min, limits.max) if limits else (-np.inf, np.inf) if kind == "f" else (0, 1)
    return spaces.Box(low, high, shape, dtype)


def frame_space(spec: EnvSpec) -> spaces.Space:
    return space_of(spec.map_parts(lambda part: widest_box(part.shape, part.dtype)))


def learners_space(spec: EnvSpec) -> spaces.Space:
    return widest_box((spec.controls.size,), np.float32) if spec.controls else spaces.Discrete(len(spec.actions))


def outline(description: Description) -> dict[str, str]:
    """Returns what each part of a space holds, in words that are equal for spaces that differ only in their bounds."""
    return {part_name(path): _in_words(leaf) for path, leaf in _leaves(description) if leaf["type"] != "Text"}


def _leaves(description: Description, path: tuple[Any, ...] = ()) -> Iterator[tuple[tuple[Any, ...], Description]]:
    if (parts := description.get("subspaces")) is None:
        yield path, description
        return
    for key, part in parts.items() if isinstance(parts, dict) else enumerate(parts):
        yield from _leaves(part, (*path, key))


def _in_words(leaf: Description) -> str:
    if leaf["type"] == "Box":
        return f"{'bytes' if leaf['dtype'] == 'uint8' else 'numbers'} of shape {tuple(leaf['shape'])}"
    sizes, start = json.dumps(leaf.get("nvec", leaf.get("n"))), leaf.get("start", 0)
    return f"{leaf['type']}({sizes}{f', start={start}' * bool(np.any(start))})"
