"""Keeps XLA's CPU compiler from fusing operations that are faster apart."""

import jax
from jax import lax

from jaxcade.networks.layers.backend import on_cpu


@jax.custom_jvp
def materialize(x: jax.Array) -> jax.Array:
    """Returns `x`, after making XLA write it out to memory on a CPU.

    XLA would otherwise fuse the step before a gather or a slice into it, and compute that step pixel by
    pixel, many times slower. It fuses through an optimisation barrier, but not through a branch that it
    cannot predict. The array is flat inside, so that the branch cannot change its layout.
    """
    if not on_cpu():
        return x
    flat = x.reshape(-1)
    never = lax.optimization_barrier(flat[0] * 0) == 1
    return lax.cond(never, lambda flat: flat * 0, lambda flat: flat, flat).reshape(x.shape)


materialize.defjvps(lambda tangent, _, x: tangent)
