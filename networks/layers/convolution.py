"""A convolution in three forms with the same parameters: XLA's own, our kernel, and patches times a matrix.

XLA's own is for accelerators. On a CPU its weight gradient runs at a fifth of the machine's speed or less when there
are few filters, so a CPU without our kernel cuts the input into patches.
"""

import math
from collections.abc import Callable

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxcade.networks.kernels import convolution as kernels
from jaxcade.networks.layers.backend import on_cpu
from jaxcade.networks.layers.fusion import materialize
from jaxcade.networks.layers.tiles import TILE, Tiles


class Conv(nn.Module):
    """This layer correlates (B, H, W, C) input with a (size, size, C, features) kernel, in the input's precision."""

    features: int
    size: int
    stride: int = 1
    padding: str = "valid"
    """The padding `valid` drops edge pixels that no window fits, `cover` pads just enough for them, `same` centres."""
    untied_bias: bool = False
    kernel_init: Callable[..., jax.Array] = nn.initializers.lecun_normal()
    bias_init: Callable[..., jax.Array] = nn.initializers.zeros
    rectified: bool = False

    @nn.compact
    def __call__(self, images: jax.Array | Tiles | kernels.Frames) -> jax.Array:
        """Convolves the images. Over tiles, the size and the stride still count pixels, and must be whole tiles."""
        x = images.values if isinstance(images, Tiles | kernels.Frames) else images
        tile = TILE if isinstance(images, Tiles) else 1
        sides = [side * tile for side in x.shape[-3:-1]]
        margins = [self._margins(side) for side in sides]
        padded = [side + sum(margin) for side, margin in zip(sides, margins, strict=True)]
        if min(padded) < self.size:
            raise ValueError("the frames are too small for this network; use the `grid` or the `fast` one")
        channels = math.prod(x.shape[1:]) // math.prod(sides)
        kernel = self.param("kernel", self.kernel_init, (self.size, self.size, channels, self.features))
        places = [(side - self.size) // self.stride + 1 for side in padded] * self.untied_bias
        bias = self.param("bias", self.bias_init, (*places, self.features))

        if kernels.fits(images, kernel):
            geometry = self.size, self.stride, *margins[0], *margins[1]
            options = kernels.Options(*geometry, kernels.shares_of(len(x)), self.rectified and not places)
            if not places:
                return kernels.convolve(options, images, kernel, bias)
            y = kernels.convolve(options, images, kernel, jnp.zeros(self.features, kernel.dtype))
        else:
            kernel = images.arrange_kernel(kernel) if isinstance(images, Tiles) else kernel
            convolve = convolve_by_patches if on_cpu() else convolve_natively
            y = convolve(jnp.pad(x, [(0, 0), *margins, (0, 0)]), kernel.astype(x.dtype), self.stride // tile)
        y = (y + bias).astype(y.dtype)  # so that the bias's gradient is summed in float32
        return nn.relu(y) if self.rectified else y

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
    """Returns the pixels under the kernel at each of its positions, as (B, rows, columns, size * size * C)."""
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
