"""The equations of learning, each over a batch."""

import jax
import jax.numpy as jnp
import optax

from jaxcade.networks.types import Array, Numeric


def chosen(outputs: Array, actions: Array) -> jax.Array:
    """Returns each row's output for its action, as (B, ...) from (B, A, ...)."""
    return jnp.take_along_axis(outputs, _per_row(actions, outputs), axis=1)[:, 0]


def regret(q: Array, actions: Array) -> jax.Array:
    """Returns how far the value of each row's action falls short of its best."""
    return q.max(-1) - chosen(q, actions)


def bootstrap(returns: Array, discounts: Array, outcomes: Array) -> Array:
    """Applies the Bellman step, for the next state's value (B,) or for each atom of its distribution (B, K)."""
    return _per_row(returns, outcomes) + _per_row(discounts, outcomes) * outcomes


def expectile_loss(values: jax.Array, targets: jax.Array, expectile: Array) -> jax.Array:
    """Returns the squared error, with the share `expectile` of the weight on targets above the value.

    An expectile of a half gives the mean.
    """
    return jnp.where(targets > values, expectile, 1 - expectile) * (targets - values) ** 2


def project(outcomes: jax.Array, probs: jax.Array, support: jax.Array) -> jax.Array:
    """Projects outcomes onto the atoms in `support`, as (B, K) probabilities.

    Each outcome's chance is shared by the two atoms around it.
    """
    distances = jnp.abs(outcomes.clip(support[0], support[-1])[:, :, None] - support) / (support[1] - support[0])
    return (probs[:, :, None] * jnp.maximum(1 - distances, 0)).sum(1)


def divergence(logits: jax.Array, probs: jax.Array) -> jax.Array:
    """Returns the Kullback-Leibler divergence of the predicted distribution from the wanted one."""
    return optax.losses.kl_divergence(jax.nn.log_softmax(logits), probs)


def policy_loss(log_probs: jax.Array, advantages: Numeric) -> jax.Array:
    """Returns the policy gradient's loss, descending on which makes actions with an advantage more likely.

    The advantage counts as a constant.
    """
    return -log_probs * jax.lax.stop_gradient(advantages)


def entropy(logits: Array) -> jax.Array:
    """Returns the entropy of each row's categorical distribution, in nats."""
    return -(jax.nn.softmax(logits) * jax.nn.log_softmax(logits)).sum(-1)


def improved_logits(logits: jax.Array, action_values: jax.Array, entropy_bonus: Array | float) -> jax.Array:
    """Returns the logits of the policy that is best by some action values, as in KLENT (Ota and others, 2026).

    That policy gains `entropy_bonus` for each nat of entropy, and pays for each by which it leaves that of `logits`.
    """
    price = 0.1
    return (price * logits + action_values) / (price + entropy_bonus)


def masked_squared_error(values: jax.Array, truth: jax.Array, mask: jax.Array) -> jax.Array:
    """Returns the early legacy loss: the masked squared error, averaged over all cells, masked or not."""
    return (mask * (values - truth) ** 2).mean()


def _per_row(column: Array, like: Array) -> Array:
    return column.reshape(-1, *[1] * (like.ndim - 1))
