"""Shifts of the training images, which make a network tell what objects do rather than memorise where."""

import functools

import jax
import jax.numpy as jnp
from jax import lax

from jaxcade.networks.layers.fusion import materialize
from jaxcade.networks.losses.returns import Batch
from jaxcade.networks.optimizer import TrainState, when
from jaxcade.networks.schedules import ScheduledSettings
from jaxcade.networks.types import Array, Key, Tree


def shifted(state: TrainState, batch: Batch, key: Key, now: ScheduledSettings) -> tuple[TrainState, Batch]:
    """Returns the state and the batch with each row's images shifted by a random offset of its own.

    The mean frame moves along with each, so that it still blanks the background.
    """
    if not (reach := now.settings.largest("shift_pixels")):
        return state, batch
    offsets = jax.random.randint(key, (len(batch.actions), 2), -now.shift_pixels, now.shift_pixels + 1)
    move = functools.partial(shift, offsets=offsets, reach=reach)

    def moved_mean(mean: jax.Array) -> jax.Array:
        return move(jnp.broadcast_to(mean, (len(offsets), 1, *mean.shape))) if mean.ndim > 1 else mean

    inputs = {name: jax.tree.map(moved_mean, each) for name, each in state.constants.items() if name == "inputs"}
    stacks = when(now.shift_pixels > 0, move, (batch.states, batch.next_states))
    return state._replace(constants=state.constants | inputs), batch._replace(states=stacks[0], next_states=stacks[1])


def shift(stacks: Tree, offsets: Array, reach: int) -> Tree:
    """Moves each row of (B, stack, H, W) or (B, stack, H, W, C) down and right, repeating its edges. Vectors stay."""

    def window(padded: jax.Array, offset: Array) -> jax.Array:
        for axis in 1, 2:
            padded = lax.dynamic_slice_in_dim(padded, reach - offset[axis - 1], padded.shape[axis] - 2 * reach, axis)
        return padded

    def move(x: jax.Array) -> jax.Array:
        if x.ndim < 4:
            return x
        margins = [(reach, reach) if axis in (2, 3) else (0, 0) for axis in range(x.ndim)]
        return materialize(jax.vmap(window)(materialize(jnp.pad(x, margins, "edge")), offsets))

    return jax.tree.map(move, stacks)
