"""Lets a value learn in units that follow the returns, as in Pop-Art (van Hasselt and others, 2016)."""

import jax
import jax.numpy as jnp

from jaxcade.networks.layers.actor_critic import VALUE, VALUE_UNITS
from jaxcade.networks.optimizer import TrainState
from jaxcade.networks.types import Array, Numeric, Tree

_SMALLEST_DEVIATION = 0.01


def rescaled(state: TrainState, returns: Array, weights: Numeric, rate: float) -> TrainState:
    """Moves the value's units by the share `rate` of the way to those of `returns`. The values stay as they are."""
    if not (old := state.constants.get(VALUE_UNITS)):
        return state
    mean = old["mean"] + rate * ((weights * returns).sum() - old["mean"])
    variance = (1 - rate) * old["deviation"] ** 2 + rate * (weights * (returns - mean) ** 2).sum()
    deviation = jnp.maximum(jnp.sqrt(variance), _SMALLEST_DEVIATION)
    gain, shift = old["deviation"] / deviation, (old["mean"] - mean) / deviation

    def moved(params: Tree) -> Tree:
        return params | {
            VALUE: {"kernel": gain * params[VALUE]["kernel"], "bias": gain * params[VALUE]["bias"] + shift}
        }

    constants = state.constants | {VALUE_UNITS: {"mean": mean, "deviation": deviation}}
    return state._replace(constants=constants, **{name: moved(each) for name, each in state.copies.items()})


def value_unit(state: TrainState) -> jax.Array | float:
    return state.constants.get(VALUE_UNITS, {}).get("deviation", 1.0)
