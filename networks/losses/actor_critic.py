"""The loss of advantage actor-critic, which the learner and the legacy network share."""

import jax

from jaxcade.networks.losses.distributions import Distribution
from jaxcade.networks.losses.equations import policy_loss
from jaxcade.networks.schedules import ScheduledSettings
from jaxcade.networks.types import Array, Metrics


def actor_critic_loss(
    policy: Distribution,
    outputs: jax.Array,
    values: jax.Array,
    actions: Array,
    returns: Array,
    weights: Array,
    now: ScheduledSettings,
) -> tuple[jax.Array, Metrics]:
    """Returns the actor-critic loss as a weighted sum over the rows, and its metrics."""
    advantages, entropy = returns - values, weights @ policy.entropy(outputs)
    of_policy = weights @ policy_loss(policy.log_prob(outputs, actions), advantages) - now.entropy_bonus * entropy
    of_value = weights @ advantages**2
    metrics = {"policy_loss": of_policy, "value_loss": of_value, "entropy": entropy / weights.sum().clip(1e-9)}
    return of_policy + now.value_weight * of_value, metrics
