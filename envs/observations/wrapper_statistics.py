"""The statistics that an environment's wrappers learn as it plays, so that they can travel with the weights."""

import base64
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import gymnasium
import numpy as np
import safetensors.numpy
from gymnasium import wrappers
from gymnasium.vector import VectorWrapper

MAX_NUMBERS = 1 << 20
_GYMNASIUMS = "NormalizeObservation."
"""This prefix begins the names of the statistics that Gymnasium's own wrapper keeps."""
_OUTERMOST_EPSILON = f"{_GYMNASIUMS}outermost_epsilon"
_NORMALIZERS = wrappers.NormalizeObservation, wrappers.vector.NormalizeObservation
_KNOWN_PACKAGES = "gymnasium.", "jaxcade.", "minigrid.", "stable_baselines3."

Statistics = dict[str, str]
"""This type maps each statistic's name to the base64 of a safetensors file with that one array."""


class LearningWrappers:
    """This holds one environment's wrappers that may learn: Gymnasium's `NormalizeObservation`, and a user's own."""

    def __init__(self, env: Any) -> None:
        layers = list(_layers(env))
        self._wrappers: dict[str, Any] = {}
        self._fixed: dict[str, np.ndarray] = {}
        for depth, layer in reversed(list(enumerate(layers))):
            if _may_learn(layer):
                name = type(layer).__name__
                self._wrappers[f"{name}{len(self._wrappers)}" if name in self._wrappers else name] = layer
            if type(layer) in _NORMALIZERS and not any(map(_changes_observations, layers[:depth])):
                self._fixed = {_OUTERMOST_EPSILON: np.array(layer.epsilon)}
        self._as_built = {name: np.array(vars(owner)[key]) for name, owner, key in self._places()}
        self._updating = [each for each in self._wrappers.values() if getattr(each, "update_running_mean", False)]

    def __bool__(self) -> bool:
        return bool(self._wrappers)

    def read(self) -> Statistics:
        """Returns the numbers that have changed since the wrappers were built."""
        present = {name: np.asarray(vars(owner)[key]) for name, owner, key in self._places()}
        learned = changed(present, self._as_built)
        return encoded(learned | self._fixed) if learned else {}

    def write(self, statistics: Statistics, frozen: bool) -> None:
        """Gives the wrappers these statistics. Only one with `update_running_mean` can be kept from learning on."""
        places = {name: (owner, key) for name, owner, key in self._places()}
        for name in statistics.keys() & places.keys():
            (owner, key), array = places[name], decoded(statistics[name])
            vars(owner)[key] = array if array.ndim or isinstance(vars(owner)[key], np.ndarray) else array.item()
        for wrapper in self._updating:
            wrapper.update_running_mean = not frozen

    def _places(self) -> Iterator[tuple[str, Any, str]]:
        """Yields the name, the owner and the attribute of each number in a wrapper, or in an object that it holds."""
        for name, wrapper in self._wrappers.items():
            held = {f"{name}.{key}": each for key, each in vars(wrapper).items() if _is_plain_object(each)}
            for prefix, owner in ({name: wrapper} | held).items():
                yield from ((f"{prefix}.{key}", owner, key) for key, each in vars(owner).items() if _is_numeric(each))


def teach(env: Any, statistics: Statistics, frozen: bool, learning: Iterable[LearningWrappers]) -> None:
    """Gives the statistics to the `learning` wrappers of some environments like `env`."""
    if needs_normalizer(statistics) and not has_normalizer(env):
        raise ValueError("these weights were trained in gymnasium.wrappers:NormalizeObservation, and need it too")
    for each in learning:
        each.write(statistics, frozen)


def changed(present: Mapping[str, np.ndarray], as_built: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Returns the arrays that differ from how they began. A wrapper with no fractions among those only counts."""
    moved = {name: each for name, each in present.items() if not np.array_equal(each, as_built.get(name, np.nan))}
    learners = {name.partition(".")[0] for name, each in moved.items() if each.dtype.kind == "f"}
    return {name: each for name, each in moved.items() if name.partition(".")[0] in learners}


def encoded(arrays: Mapping[str, np.ndarray]) -> Statistics:
    if (size := sum(each.size for each in arrays.values())) > MAX_NUMBERS:
        raise ValueError(f"the wrappers have learned {size:,} numbers, and weights can carry {MAX_NUMBERS:,}")
    arrays = {name: np.array(each, order="C") for name, each in arrays.items()}
    return {name: base64.b64encode(safetensors.numpy.save({"": each})).decode() for name, each in arrays.items()}


def decoded(text: str) -> np.ndarray:
    try:
        return safetensors.numpy.load(base64.b64decode(text))[""].copy()
    except (KeyError, ValueError, safetensors.SafetensorError) as error:
        raise ValueError(f"the stored statistics of a wrapper are damaged ({error})") from error


def normalized(batch: np.ndarray, statistics: Statistics) -> np.ndarray:
    """Returns a batch as Gymnasium's `NormalizeObservation` would give it with these statistics."""
    if _OUTERMOST_EPSILON not in statistics:
        raise ValueError(
            "these weights were trained in NormalizeObservation, inside a wrapper that changes observations. "
            "Give `load` that wrapped environment as env=, which then gets the statistics"
        )
    mean, variance = (decoded(statistics[f"{_GYMNASIUMS}obs_rms.{name}"]) for name in ("mean", "var"))
    return ((batch - mean) / np.sqrt(variance + decoded(statistics[_OUTERMOST_EPSILON]))).astype(np.float32)


def needs_normalizer(statistics: Statistics) -> bool:
    return f"{_GYMNASIUMS}obs_rms.mean" in statistics


def has_normalizer(env: Any) -> bool:
    return any(isinstance(layer, _NORMALIZERS) for each in with_copies(env) for layer in _layers(each))


def with_copies(env: Any) -> list[Any]:
    """Returns an environment, and the copies in it if it is a vector environment that has them in this process."""
    return [env, *getattr(getattr(env, "unwrapped", env), "envs", ())]


def _layers(env: Any) -> Iterator[Any]:
    while isinstance(env, gymnasium.Wrapper | VectorWrapper):
        yield env
        env = env.env


def _may_learn(wrapper: Any) -> bool:
    is_users = not type(wrapper).__module__.startswith(_KNOWN_PACKAGES)
    return isinstance(wrapper, _NORMALIZERS) or (is_users and not isinstance(wrapper, gymnasium.RewardWrapper))


def _changes_observations(wrapper: Any) -> bool:
    transformers = gymnasium.ObservationWrapper, gymnasium.vector.VectorObservationWrapper
    return isinstance(wrapper, transformers) or wrapper.observation_space is not wrapper.env.observation_space


def _is_plain_object(value: Any) -> bool:
    others = gymnasium.Env, gymnasium.vector.VectorEnv, gymnasium.Space
    return hasattr(value, "__dict__") and not callable(value) and not isinstance(value, others)


def _is_numeric(value: Any) -> bool:
    """Returns whether a value may be a statistic. A large array of whole numbers is a picture, and so is not."""
    if isinstance(value, np.ndarray | np.generic):
        return value.dtype.kind == "f" or (value.dtype.kind in "iu" and value.size <= 4096)
    return type(value) in (int, float)
