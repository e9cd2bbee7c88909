"""Bodies: from (B, H, W, C) images to (B, F) features."""

from collections.abc import Callable
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp

from jaxcade.networks.layers.convolution import Conv

_BOARD_FEATURES = 16
Layer = Callable[..., Conv]
"""A layer is `Conv` with the chosen initialisers filled in."""


def legacy(x: jax.Array, conv: Layer, strides: tuple[int, int] = (4, 2), untied_bias: bool = False) -> jax.Array:
    x = conv(16, 8, strides[0], untied_bias=untied_bias, rectified=True)(x)
    x = conv(32, 4, strides[1], untied_bias=untied_bias, rectified=True)(x)
    return flatten(jnp.moveaxis(x, -1, 1))  # channel, row, column: the order of legacy checkpoints


def nature(x: jax.Array, conv: Layer) -> jax.Array:
    for features, size, stride in (32, 8, 4), (64, 4, 2), (64, 3, 1):
        x = conv(features, size, stride, rectified=True)(x)
    return flatten(x)


def fast(x: jax.Array, conv: Layer) -> jax.Array:
    """Applies three small convolutions, which take a sixth of the Nature network's arithmetic."""
    for features, size, stride in (16, 4, 4), (32, 3, 2), (32, 4, 2):
        x = conv(features, size, stride, "cover", rectified=True)(x)
    return with_peaks(x)


def pooled(x: jax.Array, conv: Layer, width: int = 16) -> jax.Array:
    """Applies `fast` with a pool and a residual layer in place of its last stride.

    What it learns in one place of the image then holds in other places too.
    """
    for features, size, stride in (width, 4, 4), (2 * width, 3, 2), (2 * width, 3, 1):
        x = conv(features, size, stride, "cover", rectified=True)(x)
    x = _max_pool(x)
    return with_peaks(nn.relu(x + conv(2 * width, 3, 1, "same")(x)))


def wide(x: jax.Array, conv: Layer) -> jax.Array:
    """Applies `pooled` with twice the filters, for an accelerator."""
    return pooled(x, conv, 32)


def impala(x: jax.Array, conv: Layer) -> jax.Array:
    for features in 16, 32, 32:
        x = nn.max_pool(conv(features, 3, 1, "same")(x), (3, 3), (2, 2), "SAME")
        for _ in range(2):
            inner = conv(features, 3, 1, "same", rectified=True)(nn.relu(x))
            x += conv(features, 3, 1, "same")(inner)
    return flatten(nn.relu(x))


def grid(x: jax.Array, conv: Layer) -> jax.Array:
    """Applies a body for boards and small images, where every cell counts."""
    x = conv(16, 3, 1, "same", rectified=True)(x)
    while x.shape[1] * x.shape[2] > 100:
        x = conv(32, 3, 2, "same", rectified=True)(x)
    return with_peaks(x)


def board(x: jax.Array, conv: Layer) -> jax.Array:
    """Applies a body for games of strategy, in which each cell sees three others in every direction."""
    x = jnp.concatenate([x, jnp.ones_like(x[..., :1])], -1)  # or the edge would look like empty cells
    x = conv(32, 5, 1, "same", rectified=True)(x)
    x = nn.relu(x + conv(32, 3, 1, "same")(x))
    return with_peaks(conv(_BOARD_FEATURES, 1, rectified=True)(x))


def places_of(features: jax.Array, height: int, width: int, num_actions: int) -> jax.Array | None:
    """Returns the features of `board` for the place of each action, if there is one for each column or each cell.

    One more action than cells is taken for a pass, which has no place.
    """
    cells = features[:, _BOARD_FEATURES:].reshape(-1, height, width, _BOARD_FEATURES)
    if num_actions == width:
        return cells.sum(1)
    if (passes := num_actions - height * width) in (0, 1):
        return jnp.pad(cells.reshape(len(cells), height * width, -1), [(0, 0), (0, passes), (0, 0)])
    return None


def mlp(x: jax.Array, conv: Layer) -> jax.Array:
    return flatten(x)


BODIES: dict[str, Any] = {
    body.__name__: body for body in (legacy, nature, fast, pooled, wide, impala, grid, board, mlp)
}
BODIES |= {"linear": mlp, "fourier": mlp}
FIRST_STRIDES = {"nature": 4, "fast": 4, "pooled": 4, "wide": 4}
"""These are the first strides of the bodies that may be given `Tiles`. The legacy body is told its own."""
DENSE_LAYERS = {"mlp": 2, "fourier": 2, "linear": 0}
"""These bodies are followed by so many dense layers. All others have one."""


def flatten(x: jax.Array) -> jax.Array:
    return x.reshape(len(x), -1)


def _max_pool(x: jax.Array) -> jax.Array:
    """Max-pools rectified maps over 2x2 cells. On a CPU the gradient of `nn.max_pool` is far slower."""
    x = jnp.pad(x, [(0, 0), *((0, side % 2) for side in x.shape[1:3]), (0, 0)])
    batch, height, width, channels = x.shape
    x = jnp.maximum(*jnp.split(x.reshape(-1, 2 * width * channels), 2, 1))
    x = jnp.maximum(*jnp.split(x.reshape(-1, 2 * channels), 2, 1))
    return x.reshape(batch, height // 2, width // 2, channels)


def with_peaks(x: jax.Array) -> jax.Array:
    """Returns each filter's strongest response, which says what is on the screen wherever it is, and then its map."""
    return jnp.concatenate([x.max((1, 2)), flatten(x)], -1)
