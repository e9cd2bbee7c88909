"""Draws a board of two players' pieces."""

import jax
import jax.numpy as jnp
import numpy as np

_COLOURS = np.array([[30, 70, 160], [240, 240, 235], [220, 50, 40], [245, 205, 40]], np.uint8)
"""These are the colours of the board, an empty place, and the two seats' pieces."""
_CELL_PIXELS = 32


def picture_of_board(pieces: jax.Array) -> jax.Array:
    """Returns the picture of a grid that has 0 for an empty place, and 1 or 2 for a seat's piece."""
    across = np.linspace(-1, 1, _CELL_PIXELS) ** 2
    return jnp.asarray(_COLOURS)[jnp.kron(1 + pieces, 1 * (across + across[:, None] < 0.75))]
