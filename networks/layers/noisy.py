"""A dense layer that explores by itself (Fortunato et al., 2018)."""

from collections.abc import Callable

import flax.linen as nn
import jax
import jax.numpy as jnp

from jaxcade.networks.kernels import matmul

_ROWS_BY_COLUMNS = ((1,), (0,)), ((), ())


class NoisyDense(nn.Module):
    """This dense layer has a mean and a learned deviation for each weight. Without a `noise` key it uses the means.

    The noise is factorised, so each row of a batch can have a draw of its own for one more matrix product.
    """

    features: int
    noise_scale: float
    kernel_init: Callable[..., jax.Array]
    bias_init: Callable[..., jax.Array]
    dot_general: Callable[..., jax.Array] | None = None
    """This is the matrix product, as in `nn.Dense`.

    It is given where most inputs are zero, and it may know the input's values already.
    """

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        shape = x.shape[-1], self.features
        deviation = nn.initializers.constant(self.noise_scale / shape[0] ** 0.5)
        kernel, bias = self.param("kernel", self.kernel_init, shape), self.param("bias", self.bias_init, shape[1:])
        y = (self.dot_general or jax.lax.dot_general)(x, kernel, _ROWS_BY_COLUMNS) + bias
        kernel_noise = self.param("kernel_noise", deviation, shape)
        bias_noise = self.param("bias_noise", deviation, shape[1:])
        if not self.has_rng("noise"):
            return y
        draws = jax.random.normal(self.make_rng("noise"), (len(x), sum(shape)))
        before, after = jnp.split(jnp.sign(draws) * jnp.sqrt(jnp.abs(draws)), shape[:1], -1)
        product = matmul.dot_general if self.dot_general else jax.lax.dot_general
        return y + (product(x * before, kernel_noise, _ROWS_BY_COLUMNS) + bias_noise) * after
