"""Shifts of the training images, which make a network tell what objects do rather than memorise where."""

import functools

import jax
import jax.numpy as jnp
from jax import lax

from jaxcade.networks.algorithms.descent import TrainState, when
from jaxcade.networks.algorithms.returns import Batch
from jaxcade.networks.layers.fusion import materialize
from jaxcade.networks.schedules import Now
from jaxcade.networks.types import Array, Key, Tree


def shifted(state: TrainState, batch: Batch, key: Key, now: Now) -> tuple[TrainState, Batch]:
    """By one offset within `shift_pixels`. The mean frame moves along, so that it still blanks the background."""
    if not (reach := now.settings.largest("shift_pixels")):
        return state, batch
    offset = jax.random.randint(key, (2,), -now.shift_pixels, now.shift_pixels + 1)
    move = functools.partial(shift, offset=offset, reach=reach)
    constants = {name: move(each, batch_axes=0) if name == "inputs" else each for name, each in state.constants.items()}
    stacks = when(now.shift_pixels > 0, functools.partial(move, batch_axes=2), (batch.states, batch.next_states))
    return state._replace(constants=constants), batch._replace(states=stacks[0], next_states=stacks[1])


def shift(tree: Tree, offset: Array, reach: int, batch_axes: int) -> Tree:
    """Moves each (H, W) or (H, W, C) image behind `batch_axes` leading axes. Vectors stay as they are.

    An image moves as one run of memory, which is much the cheapest way: what leaves at one side comes back
    at the other, and the ends are filled with zeros.
    """

    def move(x: jax.Array) -> jax.Array:
        if x.ndim < batch_axes + 2:
            return x
        run = x.reshape(*x.shape[:batch_axes], -1)
        row = run.shape[-1] // x.shape[batch_axes]
        pixel = row // x.shape[batch_axes + 1]
        margin = reach * (row + pixel)
        canvas = jnp.zeros((*run.shape[:-1], run.shape[-1] + 2 * margin), x.dtype)
        canvas = lax.dynamic_update_slice_in_dim(canvas, run, margin + offset[0] * row + offset[1] * pixel, -1)
        return materialize(canvas)[..., margin:-margin].reshape(x.shape)

    return jax.tree.map(move, tree)
