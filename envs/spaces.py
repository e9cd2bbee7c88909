"""Turns any Gymnasium observation into frames and vectors."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from gymnasium import spaces

from jaxcade.envs.screens import shrink
from jaxcade.envs.spec import ArraySpec, Observation

LARGEST_SIDE = 128
"""Larger images are shrunk to the area of an Atari frame, or replay and network would crawl."""
_ATARI_AREA = 84 * 84
_MAX_CHANNELS = 4


class Observer:
    """Nested spaces become one flat dict, discrete ones one-hot vectors, and images channels-last."""

    def __init__(self, space: spaces.Space) -> None:
        self._parts = {part_name(path): (path, _converter(leaf)) for path, leaf in leaves(space)}
        if not self._parts:
            raise ValueError(f"the observation space {space} holds nothing to see")
        self._space = space
        self._vector_dtype = None
        example = self([space.sample()])
        if isinstance(space, spaces.Box) and example.ndim == 2:
            self._vector_dtype = example.dtype.name
        self.spec: ArraySpec | dict[str, ArraySpec] = (
            {name: ArraySpec.of(part, batch_axes=1) for name, part in example.items()}
            if isinstance(example, dict)
            else ArraySpec.of(example, batch_axes=1)
        )

    def __call__(self, observations: Sequence[Any]) -> Observation:
        """One observation per environment, as one batch."""
        if self._vector_dtype:  # the usual case, in one copy
            return np.array(observations, self._vector_dtype).reshape(len(observations), -1)
        parts = {
            name: np.array([convert(pick(observation, path)) for observation in observations])
            for name, (path, convert) in self._parts.items()
        }
        return parts if isinstance(self._space, spaces.Dict | spaces.Tuple) else parts[""]


def leaves(space: spaces.Space, path: tuple[Any, ...] = ()) -> list[tuple[tuple[Any, ...], spaces.Space]]:
    if isinstance(space, spaces.Dict | spaces.Tuple):
        children = space.items() if isinstance(space, spaces.Dict) else enumerate(space)
        return [leaf for key, child in children for leaf in leaves(child, (*path, key))]
    return [(path, space)]


def part_name(path: tuple[Any, ...]) -> str:
    return ".".join(map(str, path))


def pick(observation: Any, path: tuple[Any, ...]) -> Any:
    for key in path:
        observation = observation[key]
    return observation


def _converter(space: spaces.Space) -> Callable[[Any], np.ndarray]:
    if isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
        return lambda value: np.asarray(spaces.flatten(space, np.asarray(value)), np.uint8)
    if not isinstance(space, spaces.Box | spaces.MultiBinary):
        raise ValueError(f"observations from {space} are not supported; wrap them into a Box or a Dict of them")
    dtype = np.uint8 if isinstance(space, spaces.MultiBinary) or space.dtype in (np.uint8, bool) else np.float32
    if len(space.shape) < 2:
        return lambda value: np.asarray(value, dtype).reshape(-1)
    return lambda value: _fit(_channels_last(np.asarray(value, dtype)))


def _channels_last(image: np.ndarray) -> np.ndarray:
    if image.ndim > 3:  # the user's own stack of colour frames
        return np.concatenate(list(image.reshape(-1, *image.shape[-3:])), axis=-1)
    if image.ndim == 3:
        first, middle, last = image.shape
        if last > _MAX_CHANNELS and (first <= _MAX_CHANNELS or first != middle == last):
            return np.moveaxis(image, 0, -1)
    return image


def _fit(image: np.ndarray) -> np.ndarray:
    height, width = image.shape[:2]
    if height * width <= LARGEST_SIDE**2:
        return image
    scale = math.sqrt(_ATARI_AREA / (height * width))
    shape = max(1, round(height * scale)), max(1, round(width * scale))
    return np.moveaxis(shrink(np.moveaxis(image, (0, 1), (-2, -1)), shape), (-2, -1), (0, 1))
