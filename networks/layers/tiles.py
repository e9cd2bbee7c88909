"""Frames cut into tiles of 4x4 pixels while they are still bytes, for a first layer with a stride of 4.

On a CPU, putting a stack's pixels in order one float at a time costs three times as much as that layer's
arithmetic. Four bytes of a line move as one word. Over tiles, the same layer has a stride of 1.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax

from jaxcade.networks.layers.fusion import materialize

TILE = 4


class Tiles(NamedTuple):
    values: jax.Array
    """The values are what `tiles_of` gives, as floats."""
    depth: int
    """A stack holds this many frames."""

    def arrange_kernel(self, kernel: jax.Array) -> jax.Array:
        """Converts a (size, size, depth * C, features) kernel over pixels to the same kernel over these tiles."""
        size, features = len(kernel) // TILE, kernel.shape[-1]
        split = kernel.reshape(size, TILE, size, TILE, self.depth, -1, features)
        return split.transpose(0, 2, 4, 1, 3, 5, 6).reshape(size, size, -1, features)


def can_tile(stacks: jax.Array) -> bool:
    sides = stacks.shape[2:4]
    return stacks.dtype == jnp.uint8 and len(sides) == 2 and not any(side % TILE for side in sides)


def tiles_of(stacks: jax.Array) -> jax.Array:
    """Cuts stacks of (B, stack, H, W) or (B, stack, H, W, C) into tiles of (B, H / 4, W / 4, values).

    A tile's values are ordered by stack, line, pixel and colour.
    """
    batch, depth, height, width = stacks.shape[:4]

    def arranged(x: jax.Array) -> jax.Array:
        return x.reshape(batch, depth, height // TILE, TILE, width // TILE, -1).transpose(0, 2, 4, 1, 3, 5)

    if stacks.dtype == jnp.uint8:
        words = materialize(lax.bitcast_convert_type(stacks.reshape(-1, TILE), jnp.uint32))
        tiles = lax.bitcast_convert_type(lax.optimization_barrier(arranged(words)), jnp.uint8)
    else:
        tiles = materialize(arranged(stacks))
    return tiles.reshape(batch, height // TILE, width // TILE, -1)
