"""PQN's part of on-policy learning: explore by epsilon, and regress on Q(lambda) returns (Gallici and others, 2025)."""

from dataclasses import dataclass
from typing import Any

import jax
import optax

from jaxcade.networks.algorithms import draws, losses
from jaxcade.networks.algorithms.on_policy import Figures, OnPolicy, Rows
from jaxcade.networks.settings import QLambdaSettings


@dataclass(frozen=True)
class QLambda(OnPolicy):
    settings: QLambdaSettings
    figure_names = ("loss",)

    def epsilon(self, steps: Any) -> jax.Array:
        settings = self.settings
        return optax.linear_schedule(settings.epsilon_start, settings.epsilon_end, settings.epsilon_steps)(steps)

    def choose(self, keys: jax.Array, outputs: jax.Array, steps: Any) -> tuple[jax.Array, jax.Array]:
        return draws.epsilon_greedy(keys, outputs, self.epsilon(steps))

    def loss(self, outputs: jax.Array, values: jax.Array, rows: Rows) -> tuple[jax.Array, Figures]:
        return rows.weight @ losses.td_loss(losses.chosen(outputs, rows.action), rows.returns, "squared"), {}
