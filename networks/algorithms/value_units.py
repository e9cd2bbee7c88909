"""Lets a value learn in units that follow the returns, as in Pop-Art (van Hasselt and others, 2016)."""

import jax
import jax.numpy as jnp

from jaxcade.networks.algorithms.descent import TrainState
from jaxcade.networks.layers.actor_critic import VALUE, VALUE_UNITS
from jaxcade.networks.types import Array

_SMALLEST_DEVIATION = 0.01


def rescaled(state: TrainState, returns: Array, weights: Array, rate: float) -> TrainState:
    """Moves the units that share of the way to those of `returns`. The values themselves stay as they are."""
    if not (old := state.constants.get(VALUE_UNITS)):
        return state
    mean = old["mean"] + rate * ((weights * returns).sum() - old["mean"])
    variance = (1 - rate) * old["deviation"] ** 2 + rate * (weights * (returns - mean) ** 2).sum()
    deviation, head = jnp.maximum(jnp.sqrt(variance), _SMALLEST_DEVIATION), state.params[VALUE]
    gain, shift = old["deviation"] / deviation, (old["mean"] - mean) / deviation
    head = {"kernel": gain * head["kernel"], "bias": gain * head["bias"] + shift}
    constants = state.constants | {VALUE_UNITS: {"mean": mean, "deviation": deviation}}
    return state._replace(params=state.params | {VALUE: head}, constants=constants)


def value_unit(state: TrainState) -> jax.Array | float:
    return state.constants.get(VALUE_UNITS, {}).get("deviation", 1.0)
