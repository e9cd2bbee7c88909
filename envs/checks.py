"""Tells when a user's environment breaks its contract, and says how."""

import traceback
from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium import spaces

from jaxcade.envs.observations.spaces import is_discrete, leaves, map_leaves, outside, part_name, pick
from jaxcade.envs.observations.text import Characters

STEP_CONTRACT = "step must return (observation, reward, terminated, truncated, info), and reset (observation, info)"
NOT_FINITE_REWARD = "its reward is NaN or infinite, and must be a finite number"
STRAY = "its observation holds a value outside its discrete space"
_MACHINERY = "gymnasium", "numpy", "multiprocessing", "jaxcade"


class BrokenEnvironment(ValueError):
    """This error means that an environment gave something that its spaces or its interface do not allow."""

    @classmethod
    def at(cls, name: str, step: int, fault: object) -> "BrokenEnvironment":
        """Builds the error for a fault in the named environment. `step` counts one copy's steps."""
        kind = BrokenReward if isinstance(fault, BrokenReward) else cls
        return kind(f"{name} is broken {f'at its step {step:,}' if step else 'before its first step'}: {fault}")


class BrokenReward(BrokenEnvironment, FloatingPointError):
    """This error reports a reward that is not finite.

    It is also a `FloatingPointError`, which the loss would raise soon after.
    """


def check_rewards(rewards: np.ndarray) -> None:
    if not np.isfinite(rewards).all():
        raise BrokenReward(NOT_FINITE_REWARD)


def check_finite(observation: Any) -> None:
    """Raises if an observation holds NaN or infinity.

    It takes frames and vectors, so that a number too large for float32 counts too.
    """
    for name, part in observation.items() if isinstance(observation, dict) else [("", observation)]:
        if part.dtype.kind == "f" and not np.isfinite(part).all():
            found = "NaN" if np.isnan(part).any() else "infinity"
            raise BrokenEnvironment(f"{_called(name)} holds {found}, and must hold finite numbers")


def stacked(space: spaces.Space, observations: Sequence[Any], terminal: Any = False) -> Any:
    """Checks an observation of each copy, and stacks them into one batch.

    Nothing is learned of a `terminal` one, so it may stray outside its space.
    """

    def stack(path: tuple[Any, ...], leaf: Any) -> np.ndarray:
        arrays = [_array(each, path, leaf, space) for each in observations]
        return _typed(np.array(arrays), path, leaf, terminal, takes_whole_floats=False)

    return map_leaves(stack, space)


def checked_batch(space: spaces.Space, batch: Any, count: int, terminal: Any = False) -> Any:
    """Checks a vector environment's batch of observations, and returns it as NumPy arrays."""
    return map_leaves(lambda path, leaf: _typed(_array(batch, path, leaf, space, count), path, leaf, terminal), space)


def is_from_machinery(error: BaseException) -> bool:
    """Returns whether an error arose in the libraries around an environment.

    One from the environment's own code needs its traceback.
    """
    modules = [frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_tb(error.__traceback__)]
    is_old_step = "expected 5, got 4" in str(error)  # which any wrapper may be the first to unpack
    return is_old_step or all(module.partition(".")[0] in _MACHINERY for module in modules)


def _array(observation: Any, path: tuple[Any, ...], leaf: Any, space: spaces.Space, *count: int) -> np.ndarray:
    shape = (*count, *leaf.shape)
    try:
        value = pick(observation, path)
    except (IndexError, KeyError, TypeError):
        names = ", ".join(part_name(each) for each, _ in leaves(space))
        raise BrokenEnvironment(f"its observation lacks {part_name(path)}; its space has the parts {names}") from None
    try:
        value = leaf.encoded(value) if isinstance(leaf, Characters) else value
    except ValueError as error:
        raise BrokenEnvironment(f"{_called(part_name(path))} is {error}") from None
    try:
        array = np.asarray(value)
    except ValueError:
        array = np.empty((), object)
    if array.shape != shape or array.dtype == object:
        is_text = isinstance(leaf, Characters)
        given = f"is a {type(value).__name__}" if array.dtype == object or is_text else f"has the shape {array.shape}"
        expected = leaf if is_text else f"the shape {shape}"
        raise BrokenEnvironment(f"{_called(part_name(path))} {given}, and its space expects {expected}")
    return array


def _typed(
    batch: np.ndarray, path: tuple[Any, ...], space: Any, terminal: Any, takes_whole_floats: bool = True
) -> np.ndarray:
    """Casts a batch to its space's type where that means the same, and otherwise raises.

    Floats from 0 to 1 would turn black as bytes.
    """
    called, kinds = _called(part_name(path)), "biuf" if space.dtype.kind == "f" or takes_whole_floats else "biu"
    if batch.dtype != space.dtype:
        with np.errstate(invalid="ignore"):
            cast = batch.astype(space.dtype) if batch.dtype.kind in kinds else None
        if cast is None or (cast.dtype.kind != "f" and not np.array_equal(cast, batch)):
            raise BrokenEnvironment(f"{called} has the dtype {batch.dtype}, and its space expects {space.dtype}")
        batch = cast
    if (
        is_discrete(space)
        and (strays := outside(space, batch[~np.resize(np.asarray(terminal, bool), len(batch))])).size
    ):
        raise BrokenEnvironment(f"{called} holds {strays[0]}, and its space expects one of {space}")
    return batch


def _called(name: str) -> str:
    return f"its observation's {name}" if name else "its observation"
