"""Shifts of the training images, which make a network tell what objects do rather than memorise where."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import lax

from jaxcade.networks.layers.fusion import materialize


def nth_offset(count: jax.Array, reach: int) -> tuple[jax.Array, jax.Array]:
    """Visits every (down, right) within `reach` in turn. Batches are random already, so this need not be."""
    side = 2 * reach + 1
    return count % side - reach, (count // side + 3 * count) % side - reach


def shift(tree: Any, offset: tuple[jax.Array, jax.Array], reach: int, batch_axes: int) -> Any:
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
