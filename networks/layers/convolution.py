"""A convolution in two forms with the same parameters: XLA's own, and one that is faster on a CPU.

XLA's CPU kernel for a convolution's weight gradient runs at a fifth of the machine's speed or less when
there are few filters. Cutting the input into patches turns the layer into plain matrix products.
"""

from collections.abc import Callable

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxcade.networks.layers.fusion import materialize
from jaxcade.networks.layers.tiles import TILE, Tiles


class Conv(nn.Module):
    """Correlates (B, H, W, C) input with a square (size, size, C, features) kernel, in the input's precision."""

    features: int
    size: int
    stride: int = 1
    padding: str = "valid"
    """`valid` drops edge pixels that no window fits, `cover` pads just enough to see them, `same` centres."""
    untied_bias: bool = False
    kernel_init: Callable[..., jax.Array] = nn.initializers.lecun_normal()
    bias_init: Callable[..., jax.Array] = nn.initializers.zeros

    @nn.compact
    def __call__(self, images: jax.Array | Tiles) -> jax.Array:
        """Over tiles, the size and the stride still count pixels, and must be whole tiles."""
        x, tile = (images.values, TILE) if isinstance(images, Tiles) else (images, 1)
        x = jnp.pad(x, [(0, 0), *(self._margins(side * tile) for side in x.shape[1:3]), (0, 0)])
        if min(x.shape[1:3]) * tile < self.size:
            raise ValueError("the frames are too small for this network; use the `grid` or the `fast` one")
        kernel = self.param("kernel", self.kernel_init, (self.size, self.size, x.shape[-1] // tile**2, self.features))
        if isinstance(images, Tiles):
            kernel = images.arrange_kernel(kernel)
        convolve = convolve_by_patches if jax.default_backend() == "cpu" else convolve_natively
        y = convolve(x, kernel.astype(x.dtype), self.stride // tile)
        bias = self.param("bias", self.bias_init, y.shape[1:] if self.untied_bias else (self.features,))
        return y + bias.astype(y.dtype)

    def _margins(self, length: int) -> tuple[int, int]:
        if self.padding == "same":
            return (self.size - 1) // 2, self.size // 2
        if self.padding == "cover":
            return 0, max(self.size - length, (self.size - length) % self.stride)
        return 0, 0


def convolve_natively(x: jax.Array, kernel: jax.Array, stride: int) -> jax.Array:
    return lax.conv_general_dilated(x, kernel, (stride, stride), "VALID", dimension_numbers=("NHWC", "HWIO", "NHWC"))


def convolve_by_patches(x: jax.Array, kernel: jax.Array, stride: int) -> jax.Array:
    patches = _patches(x, len(kernel), stride)
    y = _tall_matmul(patches.reshape(-1, patches.shape[-1]), kernel.reshape(-1, kernel.shape[-1]))
    return y.reshape(*patches.shape[:-1], -1)


def _patches(x: jax.Array, size: int, stride: int) -> jax.Array:
    """(B, rows, columns, size * size * C): the pixels under the kernel at each of its positions."""
    batch, height, width, channels = x.shape
    rows, columns = (height - size) // stride + 1, (width - size) // stride + 1
    if size == stride:
        tiles = x[:, : rows * size, : columns * size].reshape(batch, rows, size, columns, size, channels)
        return tiles.swapaxes(2, 3).reshape(batch, rows, columns, -1)
    # Each line of a patch is one run of memory, and XLA copies gathered runs far faster than strided slices.
    image, row, column, line = np.ogrid[:batch, :rows, :columns, :size]
    starts = ((image * height + row * stride + line) * width + column * stride) * channels
    runs = lax.gather(
        materialize(x).reshape(-1),
        starts.reshape(-1, 1),
        lax.GatherDimensionNumbers(offset_dims=(1,), collapsed_slice_dims=(), start_index_map=(0,)),
        slice_sizes=(size * channels,),
        mode="promise_in_bounds",
    )
    return runs.reshape(batch, rows, columns, -1)


@jax.custom_vjp
def _tall_matmul(patches: jax.Array, weights: jax.Array) -> jax.Array:
    return patches @ weights


def _tall_matmul_gradients(inputs: tuple[jax.Array, jax.Array], dy: jax.Array) -> tuple[jax.Array, jax.Array]:
    patches, weights = inputs
    # Left alone, XLA would transpose the large operand. The barriers make it transpose the two small ones.
    transposed = lax.optimization_barrier(lax.optimization_barrier(dy.T) @ patches)
    return dy @ weights.T, transposed.T


_tall_matmul.defvjp(lambda patches, weights: (patches @ weights, (patches, weights)), _tall_matmul_gradients)
