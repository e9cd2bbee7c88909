"""SOAP (Vyas et al., 2024, arXiv:2409.11321): Adam in the eigenbasis of each layer's gradient covariance.

Pixels are strongly correlated, so a few directions dominate a layer's gradient and plain Adam learns the
rest slowly. On a small network the rotations cost far less than the steps that they save.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import lax

# A side longer than this is left to plain Adam, as rotating it would cost more than the gradient.
_MAX_INPUTS, _MAX_OUTPUTS = 1024, 64
_COVARIANCE_PERIOD, _COVARIANCE_DECAY = 4, 0.97
_BASIS_PERIOD = 200
_EARLY_BASES = (1, 10, 30)


class Sides(NamedTuple):
    """A square matrix for a weight's inputs and one for its outputs; None for a side that is not rotated."""

    inputs: jax.Array | None
    outputs: jax.Array | None


class SoapState(NamedTuple):
    adam: Any
    covariances: Any
    bases: Any


def scale_by_soap(decay: float, epsilon: float) -> optax.GradientTransformation:
    adam = optax.scale_by_adam(b2=decay, eps=epsilon)

    def init(params: Any) -> SoapState:
        bases = jax.tree.map(_identities, params)
        return SoapState(adam.init(params), jax.tree.map(jnp.zeros_like, bases), bases)

    def update(gradients: Any, state: Any, params: Any = None) -> tuple[Any, SoapState]:
        count = state.adam.count
        is_due = (count > 0) & (count % _BASIS_PERIOD == 0) | jnp.isin(count, jnp.array(_EARLY_BASES))
        momentum, bases = lax.cond(is_due, _change_bases, lambda old: (old.adam.mu, old.bases), state)
        steps, moments = adam.update(jax.tree.map(_into, gradients, bases), state.adam._replace(mu=momentum))
        covariances = lax.cond(
            count % _COVARIANCE_PERIOD == 0,
            lambda old: jax.tree.map(_accumulate, gradients, old),
            lambda old: old,
            state.covariances,
        )
        return jax.tree.map(_out_of, steps, bases), SoapState(moments, covariances, bases)

    return optax.GradientTransformation(init, update)


def _identities(weight: jax.Array) -> Sides:
    if weight.ndim < 2:
        return Sides(None, None)
    inputs, outputs = _matrix(weight).shape
    return Sides(
        jnp.eye(inputs) if inputs <= _MAX_INPUTS else None,
        jnp.eye(outputs) if outputs <= _MAX_OUTPUTS else None,
    )


def _matrix(weight: jax.Array) -> jax.Array:
    return weight.reshape(-1, weight.shape[-1] if weight.ndim else 1)


def _into(weight: jax.Array, basis: Sides) -> jax.Array:
    """A basis holds its eigenvectors as rows."""
    x = _matrix(weight)
    x = x if basis.inputs is None else basis.inputs @ x
    x = x if basis.outputs is None else x @ basis.outputs.T
    return x.reshape(weight.shape)


def _out_of(weight: jax.Array, basis: Sides) -> jax.Array:
    return _into(weight, jax.tree.map(jnp.transpose, basis))


def _accumulate(gradient: jax.Array, old: Sides) -> Sides:
    x = _matrix(gradient)
    return Sides(
        None if old.inputs is None else _COVARIANCE_DECAY * old.inputs + x @ x.T,
        None if old.outputs is None else _COVARIANCE_DECAY * old.outputs + x.T @ x,
    )


def _change_bases(state: SoapState) -> tuple[Any, Any]:
    """New bases, and the momentum in them. Eigenvalues keep their order, so Adam's variances still fit."""

    def eigenvectors(covariance: jax.Array) -> jax.Array:
        conditioned = covariance / (jnp.trace(covariance) + 1e-30) + 1e-9 * jnp.eye(len(covariance))
        return jnp.linalg.eigh(conditioned)[1].T

    bases = jax.tree.map(eigenvectors, state.covariances)
    return jax.tree.map(_into, jax.tree.map(_out_of, state.adam.mu, state.bases), bases), bases
