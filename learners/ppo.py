"""Proximal policy optimisation (Schulman and others, 2017): sample the policy, and clip its change.

`on_policy.py` has the passes over a rollout that this loss is used in.
"""

import jax
import jax.numpy as jnp

from jaxcade.handlers.exploration import sample_policy
from jaxcade.learners.on_policy import OnPolicyLearner, Rows, standardized
from jaxcade.learners.settings.on_policy import PPOSettings
from jaxcade.networks.algorithms.losses import chosen, entropy
from jaxcade.networks.parts import resolve
from jaxcade.networks.recurrent import PPOModel
from jaxcade.networks.schedules import Now
from jaxcade.networks.types import Metrics, Part

_FEWEST_TO_STANDARDIZE = 16
"""Fewer advantages than this say too little of their own mean: one alone would always be 0."""


def clipped_loss(logits: jax.Array, values: jax.Array, rows: Rows, settings: Now) -> tuple[jax.Array, Metrics]:
    """Nothing more is gained once an action's chance has changed by `clip_range` since it was played."""
    mean, advantages = rows.weight.dot, rows.advantage
    if settings.batch_size >= _FEWEST_TO_STANDARDIZE:
        advantages = standardized(advantages, rows.weight)
    ratio = jnp.exp(chosen(jax.nn.log_softmax(logits) - jax.nn.log_softmax(rows.played_output), rows.action))
    clipped = ratio.clip(1 - settings.clip_range, 1 + settings.clip_range)
    policy_loss = -mean(jnp.minimum(ratio * advantages, clipped * advantages))
    value_loss, spread = mean((values - rows.returns) ** 2), mean(entropy(logits))
    loss = policy_loss + settings.value_weight * value_loss - settings.entropy_bonus * spread
    return loss, {"policy_loss": policy_loss, "value_loss": value_loss, "entropy": spread}


class PPOLearner(OnPolicyLearner):
    """Samples its policy, and improves it in steps that stay near the policy that played."""

    settings_class = PPOSettings
    network_class = PPOModel

    def _parts(self) -> dict[str, Part]:
        loss = resolve(self.settings.loss or clipped_loss, "loss", "__call__")
        return super()._parts() | {"exploration": sample_policy, "loss": loss}
