"""PPO's part of on-policy learning: sample the policy, and clip its change (Schulman and others, 2017)."""

from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp

from jaxcade.networks.algorithms import draws, losses
from jaxcade.networks.algorithms.on_policy import Figures, OnPolicy, Rows
from jaxcade.networks.settings import ProximalSettings


@dataclass(frozen=True)
class Proximal(OnPolicy):
    settings: ProximalSettings
    figure_names = ("loss", "policy_loss", "value_loss", "entropy")

    def choose(self, keys: jax.Array, outputs: jax.Array, steps: Any) -> tuple[jax.Array, jax.Array]:
        return draws.sample(keys, outputs)

    def loss(self, outputs: jax.Array, values: jax.Array, rows: Rows) -> tuple[jax.Array, Figures]:
        settings, mean = self.settings, rows.weight.dot
        advantages = rows.returns - rows.noted_value
        advantages -= mean(advantages)
        advantages /= jnp.sqrt(mean(advantages**2)) + 1e-6
        each = losses.clipped_policy_loss(outputs, rows.noted_output, rows.action, advantages, settings.clip_range)
        policy_loss, value_loss, entropy = mean(each), mean((values - rows.returns) ** 2), mean(losses.entropy(outputs))
        loss = policy_loss + settings.value_weight * value_loss - settings.entropy_bonus * entropy
        return loss, {"policy_loss": policy_loss, "value_loss": value_loss, "entropy": entropy}
