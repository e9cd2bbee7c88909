"""Weights as the legacy library listed them: layer by layer, weight then bias, channels first."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from flax.traverse_util import flatten_dict, unflatten_dict

_TO_LEGACY_AXES = {4: (3, 2, 0, 1), 3: (2, 0, 1)}
"""These are the legacy axes by rank: kernels become (out, in, row, column), untied biases (channel, row, column)."""
A3C_ARRAYS = 10
_FRAME_BY_DENSE_ROWS = {2592: (84, 84), 2304: (86, 80)}


def to_list(params: Any) -> list[np.ndarray]:
    return [np.array(np.asarray(each).transpose(_legacy_axes(each)), order="C") for each in _in_order(params).values()]


def from_list(arrays: Sequence[Any], like: Any, flip_kernels: bool = False) -> Any:
    """Converts a legacy list of arrays into parameters with the structure and shapes of `like`."""
    slots = _in_order(like)
    if len(arrays) != len(slots):
        raise ValueError(f"this network has {len(slots)} arrays of weights and biases, not {len(arrays)}")
    params = {}
    for position, ((path, slot), given) in enumerate(zip(slots.items(), arrays, strict=True)):
        axes = _legacy_axes(slot)
        shape, array = tuple(slot.shape[axis] for axis in axes), np.asarray(given, np.float32)
        if slot.ndim == 3 and array.shape == shape[:1]:  # tied biases are a special case of untied ones
            array = np.broadcast_to(array[:, None, None], shape)
        if array.shape != shape:
            raise ValueError(f"array {position} has shape {array.shape}, and this network needs {shape}")
        if flip_kernels and array.ndim == 4:
            array = array[:, :, ::-1, ::-1]
        params[path] = np.array(array.transpose(np.argsort(axes)), order="C")
    return unflatten_dict(params)


def infer_network(arrays: Sequence[np.ndarray]) -> tuple[tuple[Any, ...], int, bool]:
    """Infers the input shape, the number of actions and whether biases are untied, which a legacy file omits."""
    if len(arrays) not in (8, A3C_ARRAYS):
        raise ValueError(f"a legacy network has 8 arrays of weights and biases, or 10 for A3C, not {len(arrays)}")
    kernel, bias, dense, output = arrays[0], arrays[1], arrays[4], arrays[6]
    if (kernel.ndim, dense.ndim, output.ndim) != (4, 2, 2) or len(dense) not in _FRAME_BY_DENSE_ROWS:
        raise ValueError("its shapes are not those of the legacy network on 84x84 or 86x80 frames")
    return (None, kernel.shape[1], *_FRAME_BY_DENSE_ROWS[len(dense)]), output.shape[1], bias.ndim == 3


def _legacy_axes(array: Any) -> tuple[int, ...]:
    return _TO_LEGACY_AXES.get(array.ndim, tuple(range(array.ndim)))


def _in_order(params: Any) -> dict[tuple[str, ...], Any]:
    def position(path: tuple[str, ...]) -> tuple[Any, ...]:
        numbered = [(name.rstrip("0123456789"), len(name), name) for name in path[:-1]]  # Conv_9, then Conv_10
        return numbered, path[-1] == "bias", path[-1]

    flat = flatten_dict(params)
    return {path: flat[path] for path in sorted(flat, key=position)}
