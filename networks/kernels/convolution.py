"""A convolution, its bias and its rectifier as one kernel, over stacks of frames or over a layer's maps."""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxcade.networks.kernels.library import LANES, call, differentiated_as, has_kernels
from jaxcade.networks.types import Array

_IMAGES_IN_A_SHARE, _MOST_SHARES = 16, 32


class Frames(NamedTuple):
    """`Frames` holds stacks of bytes, which the kernel scales as it reads them."""

    values: jax.Array
    """The pixels have the shape (B, stack, H, W, C)."""
    mean: Array
    """The mean frame has the shape (1, H, W, C), unless there is one for each stack."""
    gain: Array


class Options(NamedTuple):
    size: int
    stride: int
    top: int
    bottom: int
    left: int
    right: int
    shares: int
    """The batch is split into this many shares, each for one thread."""
    rectified: bool


def fits(images: Any, kernel: jax.Array) -> bool:
    if isinstance(images, Frames):
        return True
    size, _, channels, features = kernel.shape
    is_whole = not (features % LANES or size * channels % LANES)
    return is_whole and getattr(images, "dtype", None) == kernel.dtype == jnp.float32 and has_kernels()


def shares_of(batch: int) -> int:
    """Returns how many shares a batch is split into. They are few, as each share's first image is multiplied whole."""
    return min(max(batch // _IMAGES_IN_A_SHARE, 1 + (batch >= 8)), _MOST_SHARES)


def convolve_plainly(options: Options, images: Any, kernel: jax.Array, bias: jax.Array) -> jax.Array:
    """Computes the same convolution as the kernel, with XLA's own operations."""
    if isinstance(images, Frames):
        stacks = (images.values - images.mean[:, None]) * images.gain
        images = jnp.moveaxis(stacks, 1, 3).reshape(len(stacks), *stacks.shape[2:4], -1)
    strides, margins = [options.stride] * 2, [(options.top, options.bottom), (options.left, options.right)]
    y = lax.conv_general_dilated(images, kernel, strides, margins, dimension_numbers=("NHWC", "HWIO", "NHWC")) + bias
    return jax.nn.relu(y) if options.rectified else y


def convolve(options: Options, images: Any, kernel: jax.Array, bias: jax.Array) -> jax.Array:
    """Runs the convolution kernel in float32, as the plain layers compute even in JAX's 64-bit mode."""
    return _convolve(options, images, kernel.astype(jnp.float32), bias.astype(jnp.float32))


@functools.partial(jax.custom_vjp, nondiff_argnums=(0,))
def _convolve(options: Options, images: Any, kernel: jax.Array, bias: jax.Array) -> jax.Array:
    values = getattr(images, "values", images)
    padded = options.top + values.shape[-3] + options.bottom, options.left + values.shape[-2] + options.right
    shape = len(values), *((side - options.size) // options.stride + 1 for side in padded), len(bias)
    if isinstance(images, Frames):
        return _call("convolve_frames", options, shape, *images, kernel, bias)
    return _call("convolve_maps", options, shape, images[:, None], kernel, bias)


def _convolve_and_keep(options: Options, *inputs: Array) -> tuple[jax.Array, tuple]:
    maps = _convolve(options, *inputs)
    return maps, (*inputs, maps)


def _gradients(options: Options, kept: tuple, gradient: jax.Array) -> tuple:
    def plain(*arrays: Array) -> tuple:
        return jax.vjp(functools.partial(convolve_plainly, options), *arrays[:3])[1](arrays[-1])

    if not isinstance(kept[0], Frames):
        return differentiated_as(plain, functools.partial(_gradients_over_maps, options))(*kept, gradient)
    of_weights = differentiated_as(
        lambda *arrays: plain(*arrays)[1:], functools.partial(_gradients_over_frames, options)
    )
    # No learner trains the scaling, so compiling drops this plain part.
    return plain(*kept, gradient)[0], *of_weights(*kept, gradient)


_convolve.defvjp(_convolve_and_keep, _gradients)


def _gradients_over_frames(options: Options, frames: Frames, kernel: Array, bias: Array, *outcome: Array) -> tuple:
    of_kernel, of_bias = _weight_gradients("frames_weight_gradient", options, kernel, *frames, *outcome)
    return of_kernel.reshape(kernel.shape), of_bias


def _gradients_over_maps(options: Options, images: Array, kernel: Array, bias: Array, *outcome: Array) -> tuple:
    planes, lines = images[:, None], kernel.reshape(len(kernel), -1, len(bias)).swapaxes(1, 2)
    of_images = _call("maps_input_gradient", options, planes.shape, lines, *outcome)[:, 0]
    of_lines, of_bias = _weight_gradients("maps_weight_gradient", options, kernel, planes, *outcome)
    return of_images, of_lines.reshape(lines.shape).swapaxes(1, 2).reshape(kernel.shape), of_bias


def _weight_gradients(handler: str, options: Options, kernel: Array, *arrays: Array) -> list[jax.Array]:
    shares = _call(handler, options, (options.shares, kernel.size + kernel.shape[-1]), *arrays)
    return jnp.split(functools.reduce(jnp.add, shares), [kernel.size])


def _call(handler: str, options: Options, shape: tuple[int, ...], *arrays: Array) -> jax.Array:
    typed = {name: np.int32(value) for name, value in options._asdict().items()}
    return call(handler, shape, *arrays, options=typed | {"rectified": np.bool_(options.rectified)})
