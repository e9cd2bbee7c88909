"""Turns any observation into frames and vectors, by the same arithmetic on the host and in compiled code."""

import math
from typing import Any, NamedTuple, Self

import numpy as np
from gymnasium import spaces

from jaxcade import texts
from jaxcade.envs.observations import layouts
from jaxcade.envs.observations.layouts import VECTOR, VERSION_1
from jaxcade.envs.observations.screens import shrink
from jaxcade.envs.observations.text import Characters, without_text
from jaxcade.envs.spec import ArraySpec, EnvSpec, Observation
from jaxcade.masks import without_mask

LARGEST_SIDE = 128
"""Images larger than a square of this side are shrunk to an Atari frame's area, or replay and network would crawl."""
_ATARI_AREA = 84 * 84
ONE_HOT = "one-hot"

Layout = str | dict[str, str] | None
"""A layout is a user's text, `VERSION_1`, or each array's layout as weights record it. Any gaps are guessed."""


class Part(NamedTuple):
    """A part says how one array of an observation is read."""

    space: Any
    layout: str
    dtype: str
    size: tuple[int, int] | None = None
    """A picture is shrunk to this height and width, if they are given."""
    keeps_traces: bool = True
    """This flag says whether shrinking spares what would round to black."""

    def __call__(self, batch: Any) -> Any:
        if self.layout == ONE_HOT:
            return one_hot(self.space, batch).astype(self.dtype)
        batch = batch.astype(self.dtype)
        if self.layout == VECTOR:
            return batch.reshape(len(batch), -1)
        channels = [1 + axis for axis, letter in enumerate(self.layout) if letter == "c"]
        planes = batch.transpose(0, *channels, *(1 + self.layout.index(side) for side in "hw"))
        planes = shrink(planes, self.size, self.keeps_traces) if self.size else planes
        if not channels:
            return planes
        return planes.reshape(len(batch), -1, *planes.shape[-2:]).transpose(0, 2, 3, 1)

    def inverse(self, frames: np.ndarray) -> np.ndarray:
        """Returns the batch that these frames or vectors were made of. It cannot undo shrinking."""
        space = self.space
        if self.layout == ONE_HOT:
            branches = np.split(frames, choices_of(space).cumsum()[:-1], axis=1)
            frames = np.stack([each.argmax(1) for each in branches], 1) + np.ravel(space.start)
        elif self.layout != VECTOR:
            channels = [axis for axis, letter in enumerate(self.layout) if letter == "c"]
            order = [*map(self.layout.index, "hw"), *channels]
            frames = frames.reshape(-1, *np.take(space.shape, order)).transpose(0, *1 + np.argsort(order))
        is_whole = frames.dtype.kind == "f" and space.dtype.kind != "f"
        return (frames.round() if is_whole else frames).reshape(-1, *space.shape).astype(space.dtype)

    @property
    def spec(self) -> ArraySpec:
        return ArraySpec.of(self(np.zeros((1, *self.space.shape), self.space.dtype)), batch_axes=1)

    def __str__(self) -> str:
        if self.layout == ONE_HOT:
            return f"{self.space} as a one-hot vector of {self.spec.shape[0]:,}"
        if isinstance(self.space, Characters):
            return str(self.space)
        given, shape = f"{self.space.dtype} {self.space.shape}", self.spec.shape
        if self.layout == VECTOR:
            return f"{given} as a vector of {shape[0]:,}"
        channels = f" with {shape[2]} channel{'s' * (shape[2] > 1)}" if len(shape) > 2 else ""
        size = f"{'shrunk to' if self.size else 'of'} {shape[0]}x{shape[1]}"
        return f"{given} as a picture ({self.layout}) {size}{channels}"


class Observer:
    """An observer turns nested spaces into one flat dict, makes discrete ones one-hot, and puts channels last.

    `is_jax` matters only to `VERSION_1`, which had other rules for JAX environments.
    """

    def __init__(self, space: spaces.Space, layout: Layout = None, is_jax: bool = False) -> None:
        self.space, self.is_jax = space, is_jax
        self._paths = {part_name(path): path for path, _ in leaves(space)}
        own = {part_name(path): _supported(leaf) for path, leaf in leaves(space)}
        if not own:
            raise ValueError(f"the observation space {space} holds nothing to see")
        if len(own) < len(leaves(space)):
            raise ValueError(f"two parts of {space} would have the same name, as nested keys are joined by dots")
        if layout == VERSION_1:
            self.parts = {part_name(path): _as_version_1(leaf, is_jax) for path, leaf in leaves(space)}
        else:
            shapes = {name: leaf.shape for name, leaf in own.items() if isinstance(leaf, spaces.Box)}
            given = layouts.parse(layout, shapes) if isinstance(layout, str) else layout or {}
            self.parts = {name: _part(leaf, given.get(name)) for name, leaf in own.items()}
        self.layout = None if layout == VERSION_1 else {name: self.parts[name].layout for name in own}
        """This is the layout of each array, as weights record it."""
        self._keys = {name: texts.marked(name) if isinstance(own[name], Characters) else name for name in own}
        self._is_nested = isinstance(space, spaces.Dict | spaces.Tuple | Characters)

    @classmethod
    def like(cls, known: EnvSpec, space: spaces.Space, is_jax: bool) -> Self | None:
        """Builds an observer that reads `space` as was done for some weights or a dataset.

        It returns None unless that gives the shapes that they know.
        """
        observer = cls(as_known(space, known), known.layout or VERSION_1, is_jax)
        seen = without_mask(known.observation)
        parts = texts.numbers_in(seen) | texts.texts_in(seen) if isinstance(seen, dict) else {"": seen}
        if {name: part.spec.shape for name, part in observer.parts.items()} != {
            name: parts[name].shape for name in parts
        }:
            return None
        for name, part in observer.parts.items():
            if part.size and known.layout and _stored_type(part.space) == "uint8":  # a file does not keep the bounds
                observer.parts[name] = part._replace(dtype=parts[name].dtype)
        return observer

    @property
    def spec(self) -> ArraySpec | dict[str, ArraySpec]:
        return self._structured({name: part.spec for name, part in self.parts.items()})

    @property
    def rules(self) -> tuple[Any, ...]:
        """Returns how each part is read. Two observers of one space with equal rules give equal results."""
        return tuple(
            (part.layout, part.dtype, part.size and (*part.size, part.keeps_traces)) for part in self.parts.values()
        )

    def __call__(self, batch: Any) -> Observation:
        """Converts an observation whose arrays have an axis of environments in front, and returns new arrays."""
        return self._structured({name: part(pick(batch, self._paths[name])) for name, part in self.parts.items()})

    def inverse(self, observation: Observation) -> Any:
        """Returns the environment's own batch, from the frames and vectors that this observer made of it."""
        parts = observation if self._is_nested else {"": observation}
        own = {name: part.inverse(parts[self._keys[name]]) for name, part in self.parts.items()}
        return map_leaves(lambda path, _: own[part_name(path)], self.space)

    def has_strays(self, observation: Observation) -> Any:
        """Returns, for each row of a converted observation, whether a discrete part was outside its space."""
        parts, found = observation if self._is_nested else {"": without_mask(observation)}, False
        for name, part in self.parts.items():
            if part.layout == ONE_HOT and parts[name].dtype == np.uint8:  # and so has not been normalised since
                found |= parts[name].sum(1) < choices_of(part.space).size
        return found

    def __str__(self) -> str:
        return "; ".join(f"{name}: {part}" if name else str(part) for name, part in self.parts.items())

    def _structured(self, parts: dict[str, Any]) -> Any:
        return {self._keys[name]: part for name, part in parts.items()} if self._is_nested else parts[""]


def leaves(space: spaces.Space, path: tuple[Any, ...] = ()) -> list[tuple[tuple[Any, ...], Any]]:
    if isinstance(space, spaces.Dict | spaces.Tuple):
        children = space.items() if isinstance(space, spaces.Dict) else enumerate(space)
        return [leaf for key, child in children for leaf in leaves(child, (*path, key))]
    return [(path, space)]


def as_known(space: spaces.Space, known: EnvSpec) -> spaces.Space:
    """Returns a space without its text, if some weights or a dataset were made without any."""
    return space if texts.texts_in(known.observation) else without_text(space)


def map_leaves(function: Any, space: spaces.Space, path: tuple[Any, ...] = ()) -> Any:
    """Returns dicts and tuples in the space's structure, with `function(path, leaf)` for each leaf."""
    if isinstance(space, spaces.Dict):
        return {key: map_leaves(function, child, (*path, key)) for key, child in space.items()}
    if isinstance(space, spaces.Tuple):
        return tuple(map_leaves(function, child, (*path, index)) for index, child in enumerate(space))
    return function(path, space)


def space_of(parts: Any) -> spaces.Space:
    """Builds one space from dicts and tuples of spaces, and keeps their order."""
    if isinstance(parts, dict):
        return spaces.Dict([(key, space_of(part)) for key, part in parts.items()])
    return spaces.Tuple(map(space_of, parts)) if isinstance(parts, tuple) else parts


def part_name(path: tuple[Any, ...]) -> str:
    return ".".join(map(str, path))


def pick(observation: Any, path: tuple[Any, ...]) -> Any:
    for key in path:
        observation = observation[key]
    return observation


def is_discrete(space: spaces.Space) -> bool:
    return isinstance(space, spaces.Discrete | spaces.MultiDiscrete)


def one_hot(space: Any, batch: Any) -> Any:
    """Returns a one-hot row of booleans for each member of a batch from a discrete space."""
    sizes = choices_of(space).ravel()
    values = np.concatenate([np.arange(size) for size in sizes]) + np.repeat(space.start, sizes)
    return batch.reshape(len(batch), -1).repeat(sizes, 1) == values


def outside(space: Any, values: np.ndarray) -> np.ndarray:
    """Returns those of the values that a discrete space does not have."""
    return values[(values < space.start) | (values - space.start >= choices_of(space))]


def choices_of(space: Any) -> np.ndarray:
    return np.asarray(space.n if isinstance(space, spaces.Discrete) else space.nvec)


def _supported(space: spaces.Space) -> Any:
    if isinstance(space, spaces.MultiBinary):
        return spaces.Box(0, 1, space.shape, bool)  # type: ignore[arg-type]
    if not isinstance(space, spaces.Box | spaces.Discrete | spaces.MultiDiscrete):
        raise ValueError(f"observations from {space} are not supported; wrap them into a Box or a Dict of them")
    return space


def _part(space: Any, layout: str | None) -> Part:
    if not isinstance(space, spaces.Box):
        return Part(space, ONE_HOT, "uint8")
    if isinstance(space, Characters):
        return Part(space, VECTOR, "int32")
    layout = layout if layout and layouts.fits(layout, space.shape) else layouts.guess(space)
    size = _smaller_size(space.shape, layout)
    # The mean of a few cells of a mask or a map of labels lies between its values.
    is_exact_in_bytes = _stored_type(space) == "uint8" and (not size or space.high.max() == 255)
    return Part(space, layout, "uint8" if is_exact_in_bytes else "float32", size)


def _as_version_1(space: Any, is_jax: bool) -> Part:
    if isinstance(space, spaces.Discrete) or (isinstance(space, spaces.MultiDiscrete) and not is_jax):
        return Part(space, ONE_HOT, "uint8")
    layout = layouts.guess_as_version_1(space.shape, is_jax)
    space = space if is_jax else _supported(space)
    return Part(space, layout, _stored_type(space), None if is_jax else _smaller_size(space.shape, layout), False)


def _stored_type(space: spaces.Space) -> str:
    return "uint8" if space.dtype in (np.uint8, bool) else "float32"


def _smaller_size(shape: tuple[int, ...], layout: str) -> tuple[int, int] | None:
    if layout == VECTOR:
        return None
    height, width = (shape[layout.index(side)] for side in "hw")
    scale = math.sqrt(_ATARI_AREA / (height * width))
    is_large = height * width > LARGEST_SIDE**2
    return (max(1, round(height * scale)), max(1, round(width * scale))) if is_large else None
