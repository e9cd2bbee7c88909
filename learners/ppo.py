"""Proximal policy optimisation (Schulman and others, 2017): sample the policy, and clip its change.

`on_policy.py` has the passes over a rollout that this loss is used in.
"""

from typing import Any

import jax
import jax.numpy as jnp

from jaxcade.handlers.exploration import Sampling
from jaxcade.learners.on_policy import LossBatch, OnPolicyLearner, standardized
from jaxcade.learners.settings.on_policy import PPOSettings
from jaxcade.networks.parts import resolve
from jaxcade.networks.recurrent import PPOModel
from jaxcade.networks.schedules import Now
from jaxcade.networks.types import Array, Metrics, Part

_FEWEST_TO_STANDARDIZE = 16
"""Fewer advantages than this say too little of their own mean: one alone would always be 0."""
_LARGEST_LOG_RATIO = 20.0
"""The densities of many continuous numbers multiply, and could overflow."""


def ratios_of(outputs: jax.Array, rows: LossBatch) -> jax.Array:
    """Of each action's chance to the one that it was played with."""
    new, old = (rows.distribution.log_chance(each, rows.action) for each in (outputs, rows.played_output))
    return jnp.exp(jnp.minimum(new - old, _LARGEST_LOG_RATIO))


def clipped_gain(outputs: jax.Array, rows: LossBatch, clip_range: Array) -> jax.Array:
    """Each row's. Nothing more is gained once an action's chance has changed by `clip_range` since it was played."""
    ratio = ratios_of(outputs, rows)
    return jnp.minimum(ratio * rows.advantage, ratio.clip(1 - clip_range, 1 + clip_range) * rows.advantage)


def clipped_loss(logits: jax.Array, values: jax.Array, rows: LossBatch, settings: Now) -> tuple[jax.Array, Metrics]:
    if settings.batch_size >= _FEWEST_TO_STANDARDIZE:
        rows = rows._replace(advantage=standardized(rows.advantage, rows.weight))
    return clipped_terms(logits, values, rows, settings)


def clipped_terms(logits: jax.Array, values: jax.Array, rows: LossBatch, settings: Now) -> tuple[jax.Array, Metrics]:
    mean = rows.weight.dot
    policy_loss = -mean(clipped_gain(logits, rows, settings.clip_range))
    value_loss, spread = mean(((values - rows.returns) / rows.value_unit) ** 2), mean(rows.distribution.entropy(logits))
    loss = policy_loss + settings.value_weight * value_loss - settings.entropy_bonus * spread
    return loss, {"policy_loss": policy_loss, "value_loss": value_loss, "entropy": spread}


class PPOLearner(OnPolicyLearner):
    """Samples its policy, and improves it in steps that stay near the policy that played."""

    settings_class: Any = PPOSettings
    network_class = PPOModel
    _usual_loss = staticmethod(clipped_loss)

    def _parts(self) -> dict[str, Part]:
        loss = resolve(self.settings.loss or self._usual_loss, "loss", "__call__")
        return super()._parts() | {"exploration": Sampling(self.cnn.module.distribution), "loss": loss}
