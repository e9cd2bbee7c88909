"""The equations of Q-learning, each over a batch."""

import jax
import jax.numpy as jnp
import optax


def chosen(values: jax.Array, actions: jax.Array) -> jax.Array:
    """(B,) from (B, A): each row's value for its action."""
    return jnp.take_along_axis(values, actions[:, None], axis=1)[:, 0]


def bootstrap(returns: jax.Array, discounts: jax.Array, next_values: jax.Array, selector: jax.Array) -> jax.Array:
    """The Q-learning target. `selector` picks the next action: other values than `next_values` give double Q."""
    return returns + discounts * chosen(next_values, selector.argmax(-1))


def regret(values: jax.Array, actions: jax.Array) -> jax.Array:
    """How far each action falls short of the best one."""
    return values.max(-1) - chosen(values, actions)


def td_loss(values: jax.Array, actions: jax.Array, targets: jax.Array, kind: str) -> jax.Array:
    """The mean of half the squared error, which `huber` continues as a straight line beyond 1."""
    penalty = optax.huber_loss if kind == "huber" else optax.l2_loss
    return penalty(chosen(values, actions), jax.lax.stop_gradient(targets)).mean()


def masked_squared_error(values: jax.Array, truth: jax.Array, mask: jax.Array) -> jax.Array:
    """The early legacy loss: a mean over all cells, masked or not."""
    return (mask * (values - truth) ** 2).mean()
