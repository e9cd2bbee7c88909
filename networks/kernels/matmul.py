"""A dense layer's product as a kernel that skips the zeros in its input."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxcade.networks.kernels.library import LANES, call, differentiated_as, has_kernels

_FEWEST_WEIGHTS, _MOST_ROWS = 50_000, 1024
_DEPTH_OF_A_SHARE = 768


def dot_general(x: jax.Array, weights: jax.Array, *arguments: Any, apart: Any = None, **options: Any) -> jax.Array:
    """Multiplies for `nn.Dense`, by the kernel where that pays. For small weights or a large batch, XLA is as fast.

    `apart` may give x as a sum: of something that is mostly zeros, and of one row for all.
    """
    suits = x.ndim == 2 and len(x) <= _MOST_ROWS and weights.size >= _FEWEST_WEIGHTS and not weights.shape[1] % LANES
    if suits and x.dtype == weights.dtype == jnp.float32 and has_kernels():
        return matmul(apart[0], weights) + apart[1] @ weights if apart else matmul(x, weights)
    return lax.dot_general(x, weights, *arguments, **options)


@jax.custom_vjp
def matmul(x: jax.Array, weights: jax.Array) -> jax.Array:
    return _product(x, weights, transposed=False)


def _product(a: jax.Array, b: jax.Array, transposed: bool) -> jax.Array:
    shape = max(1, len(b) // _DEPTH_OF_A_SHARE), a.shape[transposed], b.shape[1]
    return functools.reduce(jnp.add, call("product", shape, a, b, transposed=np.bool_(transposed)))


def _gradients(kept: tuple[jax.Array, jax.Array], gradient: jax.Array) -> tuple[jax.Array, jax.Array]:
    x, weights = kept
    of_weights = differentiated_as(lambda a, b: a.T @ b, functools.partial(_product, transposed=True))
    # The barriers keep XLA from transposing the weights, which are the large operand.
    of_x = lax.optimization_barrier(weights @ lax.optimization_barrier(gradient.T)).T
    return of_x, of_weights(x, gradient)


matmul.defvjp(lambda x, weights: (matmul(x, weights), (x, weights)), _gradients)
