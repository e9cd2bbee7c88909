"""A body for boards whose bytes are symbols, such as a kind of thing and its colour, and not brightness."""

import flax.linen as nn
import jax
import jax.numpy as jnp

from jaxcade.networks.layers.bodies import with_peaks
from jaxcade.networks.layers.text import steer


def symbols(board: jax.Array, told: jax.Array | None) -> jax.Array:
    """Embeds each cell of (B, H, W, C) bytes, and finds in it what any text asks for. Call it in a compact method."""
    table = nn.Embed(256 * board.shape[-1], 32, embedding_init=nn.initializers.normal(0.6))
    cells = table(board.astype(jnp.int32) + 256 * jnp.arange(board.shape[-1])).sum(-2)
    return with_peaks(nn.relu(nn.Dense(8)(nn.relu(cells if told is None else steer(cells, told)))))
