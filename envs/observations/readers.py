"""Readers turn what a user's own loop observes into the frames that training made of it."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, NamedTuple

import jax
import numpy as np
from gymnasium import spaces

from jaxcade.envs.functional.observations import Statistics
from jaxcade.envs.observations.layouts import VERSION_1
from jaxcade.envs.observations.own_spaces import box
from jaxcade.envs.observations.spaces import Observer, is_discrete, leaves, map_leaves, outside, part_name, space_of
from jaxcade.envs.observations.text import Characters
from jaxcade.envs.observations.wrapper_statistics import normalized
from jaxcade.envs.spec import EnvSpec, Observation
from jaxcade.masks import without_mask


class Reading(NamedTuple):
    batch: Observation
    """The batch has a leading axis, even for one observation."""
    is_batch: bool
    is_stack: bool = False
    """This flag says whether each observation is a whole stack of frames."""


class Reader(ABC):
    """A reader checks observations, and then converts them where training did: on the host or on the device."""

    space: spaces.Space
    """This is the space of one observation. Where several forms are read, it is the usual one."""

    @abstractmethod
    def read(self, observation: Observation, count: int | None) -> Reading:
        """Checks and reads one observation or a batch.

        `count` is the number of environments, if the caller has shown it.
        """

    def on_host(self, reading: Reading) -> Observation:
        return reading.batch

    @abstractmethod
    def unchecked(self, batch: Observation) -> Observation:
        """Does what `read` and `on_host` do to a batch from `space`, with no checks, so that it can be traced."""

    def on_device(self, batch: Observation) -> Observation:
        """Does the rest of the conversion, which can be traced."""
        return batch


class SpaceReader(Reader):
    """This reader checks observations against a space. `advice` ends the message about one that does not fit."""

    def __init__(self, observer: Observer, spec: EnvSpec, advice: str = "") -> None:
        self.observer, self.space, self._advice = observer, observer.space, advice
        self._statistics = spec.normalization and Statistics.described(spec.normalization, without_mask(spec.blank()))

    @classmethod
    def of_space(cls, space: spaces.Space, spec: EnvSpec, is_jax: bool) -> "SpaceReader":
        observer = Observer.like(spec, space, is_jax) or Observer(space)
        known = without_mask(spec.observation)
        shapes = jax.tree.map(lambda part: part.shape, (observer.spec, known))
        # Weights that name no environment may not know their types either, and normalising makes all into floats.
        knows_types = (spec.id or spec.spaces) and not spec.normalization
        if shapes[0] != shapes[1] or (knows_types and observer.spec != known):
            raise _misfit(space, spec)
        return cls(observer, spec)

    @classmethod
    def of_declared_space(cls, space: spaces.Space | None, spec: EnvSpec, advice: str = "") -> "SpaceReader":
        """Builds a reader for JAX weights that record no layout.

        Without a `space`, it takes what is in the network's form already.
        """
        boxes = spec.map_parts(lambda part: box(part.shape, part.dtype))
        space = space_of(boxes) if space is None else space
        parts = boxes if isinstance(boxes, dict) else {"": boxes}
        own = {part_name(path): leaf for path, leaf in leaves(space)}
        one_hots = {name: (leaf.n,) for name, leaf in own.items() if isinstance(leaf, spaces.Discrete)}
        if parts.keys() != own.keys() or any(parts[name].shape != shape for name, shape in one_hots.items()):
            raise _misfit(space, spec)
        observed = space_of(map_leaves(lambda path, leaf: _as_observed(leaf, parts[part_name(path)]), space))
        return cls(Observer(observed, VERSION_1, is_jax=True), spec, advice)

    def read(self, observation: Observation, count: int | None) -> Reading:
        leading: set[tuple[int, ...]] = set()
        try:
            batch = _batch_of(self.space, observation, leading)
            if len(leading) > 1:
                raise ValueError("parts with different batch sizes")
        except ValueError as error:
            expected = f"{_in_words(self.space)}, or a batch with one more axis in front of each array"
            raise ValueError(f"this agent takes {expected}, and got {error}{self._advice}") from None
        return Reading(batch, leading != {()})

    def on_host(self, reading: Reading) -> Observation:
        return self.observer(reading.batch)

    def unchecked(self, batch: Observation) -> Observation:
        return self.observer(batch)

    def on_device(self, batch: Observation) -> Observation:
        return self._statistics.scale(batch) if self._statistics else batch


class NormalizingReader(Reader):
    """This reader does to a game's raw observations what Gymnasium's `NormalizeObservation` did in training."""

    def __init__(self, reader: Reader, statistics: dict[str, str]) -> None:
        self._reader, self._statistics, self.space = reader, statistics, reader.space

    def read(self, observation: Observation, count: int | None) -> Reading:
        reading = self._reader.read(observation, count)
        return reading._replace(batch=normalized(reading.batch, self._statistics))

    def on_host(self, reading: Reading) -> Observation:
        return self._reader.on_host(reading)

    def unchecked(self, batch: Observation) -> Observation:
        return self._reader.unchecked(normalized(batch, self._statistics))

    def on_device(self, batch: Observation) -> Observation:
        return self._reader.on_device(batch)


def exactly(array: np.ndarray, dtype: Any) -> np.ndarray:
    """Casts an array to a type, and raises if the type cannot hold its values.

    Frames that were scaled from 0 to 1 would otherwise turn black as bytes, with no message.
    """
    if array.dtype.kind not in "biuf":
        raise ValueError("values that are not numbers")
    if array.dtype.kind == "f" and not np.isfinite(array).all():
        raise ValueError("NaN" if np.isnan(array).any() else "infinity")
    cast = array.astype(dtype, copy=False)
    if cast is not array and cast.dtype.kind != "f" and not np.array_equal(cast, array):
        raise ValueError(f"{array.dtype} values from {array.min():g} to {array.max():g}, which are not {cast.dtype}")
    return cast


def _batch_of(space: Any, value: Any, leading: set[tuple[int, ...]]) -> Observation:
    """Checks a value against a space, and returns it as a batch.

    It adds to `leading` the axes that each array has in front of its space's. An error says what `value` is.
    """
    if isinstance(space, spaces.Dict):
        if not (isinstance(value, Mapping) and value.keys() >= space.keys()):
            raise ValueError(_sketch(value))
        return {key: _batch_of(part, value[key], leading) for key, part in space.items()}
    if isinstance(space, spaces.Tuple):
        # A list is refused, as it might hold the parts of one observation or several whole ones.
        if not (isinstance(value, tuple) and len(value) == len(space)):
            raise ValueError(_sketch(value))
        return tuple(_batch_of(part, each, leading) for part, each in zip(space, value, strict=True))
    value = space.encoded(value) if isinstance(space, Characters) else value
    try:
        array = np.asarray(value)
    except ValueError:
        raise ValueError(_sketch(value)) from None
    if space.shape not in (array.shape, array.shape[1:]) or array.dtype == object or not array.size:
        raise ValueError(_sketch(value))
    leading.add(array.shape[: array.ndim - len(space.shape)])
    is_whole = not isinstance(space, spaces.Box) or space.dtype in (np.uint8, bool) or isinstance(space, Characters)
    array = exactly(array, space.dtype if is_whole else np.float32).reshape(-1, *space.shape)
    if is_discrete(space) and outside(space, array).size:
        raise ValueError(f"values from {array.min()} to {array.max()} for {space}")
    return array


def _as_observed(space: spaces.Space, part: spaces.Box) -> spaces.Space:
    """Returns the space that one part of an observation really had in training.

    JAX suites often declare other shapes and types than they give, and training went by what they gave.
    """
    if isinstance(space, spaces.Discrete):
        return space
    declared = space.shape or ()
    was_flattened = len(declared) not in (2, 3) and part.shape == (np.prod(declared),)
    return box(declared, part.dtype) if was_flattened else part


def _misfit(space: spaces.Space, spec: EnvSpec) -> ValueError:
    return ValueError(f"these weights see {spec.map_parts(str)}, which cannot be made of {_in_words(space)}")


def _in_words(space: Any) -> str:
    if isinstance(space, spaces.Dict):
        return f"a dict {{{', '.join(f'{key!r}: {_in_words(part)}' for key, part in space.items())}}}"
    if isinstance(space, spaces.Tuple):
        return f"a tuple ({', '.join(map(_in_words, space))})"
    is_array = isinstance(space, spaces.Box) and not isinstance(space, Characters)
    return f"{space.dtype} of shape {space.shape}" if is_array else str(space)


def _sketch(value: Any) -> str:
    if isinstance(value, Mapping):
        return f"a dict with the keys {list(value)}"
    if isinstance(value, tuple | list):
        return f"a {type(value).__name__} of {len(value)}"
    return f"shape {value.shape}" if hasattr(value, "shape") else f"a single {type(value).__name__}"
