"""Settings at one step of a run, with each schedule's value in its place."""

import functools
from dataclasses import Field, dataclass, field
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxcade.networks.parts import name_of, resolve
from jaxcade.networks.types import LAST_SCHEDULED_STEP, Array, Hyperparameters, Numeric, Part

_PROBES = np.append(0, np.geomspace(1, LAST_SCHEDULED_STEP, 1_000)).astype(np.int32)
_ROUNDING = 1e-6


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class ScheduledSettings:
    """Scheduled settings read like the settings, with each schedule's present value in its place.

    Only the `hyperparameters` enter a compiled call, so their changes compile nothing.
    """

    settings: Any = field(metadata={"static": True})
    hyperparameters: Hyperparameters

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        return self.hyperparameters[name] if name in self.hyperparameters else getattr(self.settings, name)


def value_at(schedule: Part, name: str, kind: type, step: Numeric) -> Array:
    """Returns the value of the setting `name`, which is a schedule. A whole number is rounded."""
    return _evaluate(resolve(schedule, name), kind, jnp.int32(step))


def largest(value: Part, name: str, kind: type, declared: Field) -> Array:
    """Returns the most that a schedule will ever give. It refuses one that leaves the setting's bounds."""
    rules, called = declared.metadata, f"{name}'s schedule {name_of(value)}"
    try:
        values = _probe(resolve(value, name, "__call__"), kind)
    except (TypeError, jax.errors.JAXIndexError) as error:
        raise ValueError(f"{called} must turn a step into a number with jax.numpy ({type(error).__name__})") from error
    low = 0 if 0 < rules["low"] < 1e-5 else rules["low"]  # a rate may start from nothing, or fall to it
    low -= _ROUNDING * np.abs(values[np.isfinite(values)]).max(initial=0)  # a line to 0 may end just below it
    if len(bad := np.flatnonzero(~((values >= low) & (values <= np.float32(rules["high"]))))):
        raise ValueError(f"{called} gives {values[bad[0]]:g} at step {_PROBES[bad[0]]:,}, which is out of bounds")
    return values.max().item()


@functools.partial(jax.jit, static_argnums=(0, 1))
def _evaluate(schedule: Any, kind: type, step: Numeric) -> jax.Array:
    value = jnp.asarray(schedule(step), jnp.float32).reshape(())
    return value.round().astype(jnp.int32) if kind is int else value


@functools.cache
def _probe(schedule: Any, kind: type) -> np.ndarray:
    with jax.ensure_compile_time_eval():
        return np.asarray(jax.vmap(functools.partial(_evaluate, schedule, kind))(_PROBES))
