"""Proximal policy optimisation (Schulman and others, 2017): sample the policy, and clip its change.

`on_policy.py` plays a rollout, and cuts it into batches for a few passes.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np

from jaxcade.handlers import Rollout
from jaxcade.handlers.exploration import Sampling
from jaxcade.learners.on_policy import LossBatch, OnPolicy, OnPolicyLearner, standardized
from jaxcade.learners.settings.on_policy import PPOSettings
from jaxcade.networks.keys import fold_in
from jaxcade.networks.losses.value_units import rescaled, value_unit
from jaxcade.networks.optimizer import TrainState
from jaxcade.networks.parts import resolve
from jaxcade.networks.schedules import ScheduledSettings
from jaxcade.networks.types import Array, Key, Metrics, Network, Numeric, Part, Tree

_UNIT_RATE = 0.1
_FEWEST_TO_STANDARDIZE = 16
"""Fewer advantages than this are not standardised, as they say too little of their mean: one alone would be 0."""
_LARGEST_LOG_RATIO = 20.0
"""The log ratio is capped here, as the densities of many continuous numbers multiply, and could overflow."""


def ratios_of(outputs: Array, rows: LossBatch) -> jax.Array:
    """Returns the ratio of each action's probability now to the probability that it was played with."""
    new, old = (rows.distribution.log_prob(each, rows.action) for each in (outputs, rows.played_output))
    return jnp.exp(jnp.minimum(new - old, _LARGEST_LOG_RATIO))


def clipped_gain(outputs: jax.Array, rows: LossBatch, clip_range: Numeric) -> jax.Array:
    """Returns PPO's clipped surrogate objective for each row.

    Nothing more is gained once an action's probability has changed by `clip_range` since it was played.
    """
    ratio = ratios_of(outputs, rows)
    return jnp.minimum(ratio * rows.advantage, ratio.clip(1 - clip_range, 1 + clip_range) * rows.advantage)


def clipped_loss(
    logits: jax.Array, values: jax.Array, rows: LossBatch, settings: ScheduledSettings
) -> tuple[jax.Array, Metrics]:
    if settings.batch_size >= _FEWEST_TO_STANDARDIZE:
        rows = rows._replace(advantage=standardized(rows.advantage, rows.weight))
    return clipped_terms(logits, values, rows, settings)


def clipped_terms(
    logits: jax.Array, values: jax.Array, rows: LossBatch, settings: ScheduledSettings
) -> tuple[jax.Array, Metrics]:
    mean = rows.weight.dot
    policy_loss = -mean(clipped_gain(logits, rows, settings.clip_range))
    value_loss, entropy = (
        mean(((values - rows.returns) / rows.value_unit) ** 2),
        mean(rows.distribution.entropy(logits)),
    )
    loss = policy_loss + settings.value_weight * value_loss - settings.entropy_bonus * entropy
    return loss, {"policy_loss": policy_loss, "value_loss": value_loss, "entropy": entropy}


Objective = Callable[[Array, Array, LossBatch, ScheduledSettings], tuple[Array, Metrics]]
"""An objective maps the network's outputs for each action, and its values, to a loss and any other metrics."""


@dataclass(frozen=True, kw_only=True)
class PPO(OnPolicy):
    """PPO estimates generalised advantages, and descends on its `objective` in each batch."""

    objective: Objective

    def estimate_returns(self, state: Any, rollout: Rollout, now: ScheduledSettings) -> tuple[TrainState, LossBatch]:
        network, played, shares = state.network, rollout.extras, rollout.valid / rollout.valid.sum().clip(1)
        returns = rollout.segment().in_units(network.reward_unit).lambda_returns(self.next_values(state, rollout), now)
        advantages = standardized(returns - played["value"], shares)
        rows = LossBatch(rollout.action, played["output"], returns, advantages, rollout.valid, self.distribution)
        return rescaled(network, returns, shares, _UNIT_RATE), rows

    def forward(self, network: Network, stacks: Tree, first: Array, cell: Tree) -> tuple[Tree, ...]:
        """Runs the forward pass that trains, and returns the heads for `loss`: first the outputs, then the values."""
        return network(stacks, first, cell)[:2]

    def loss(self, heads: tuple[Tree, ...], rows: LossBatch, now: ScheduledSettings) -> tuple[Array, Metrics]:
        return self.objective(heads[0], heads[1], rows, now)

    def update(
        self, network: TrainState, inputs: Tree, rows: LossBatch, key: Key, now: ScheduledSettings
    ) -> tuple[TrainState, Array, Metrics]:
        def loss(heads: Tree) -> tuple[Array, Metrics]:
            value, metrics = self.loss(heads, rows._replace(value_unit=value_unit(network)), now)
            return value, metrics | {"outputs": heads[0]}

        key, hyperparameters = fold_in(key, network.updates), now.hyperparameters
        gradients, metrics = self.optimizer.gradients(network, loss, key, *inputs, method=self.forward)
        if network.average is not None and not self._has_action_values:
            last_tenth = network.updates / (network.updates + 10.0)  # so that a short run's average does not lag
            hyperparameters = hyperparameters | {"weight_averaging": jnp.minimum(now.weight_averaging, last_tenth)}
        network = self.optimizer.apply(network, gradients, hyperparameters)
        return network, metrics.pop("outputs"), metrics

    def metric_names(self) -> tuple[str, ...]:
        column, outputs = np.ones(2, np.float32), np.ones((2, self.network.num_actions), np.float32)
        controls, now = self.network.controls, ScheduledSettings(self.settings, self.settings.hyperparameters_at(0))
        actions = np.zeros((2, controls.size), np.float32) if controls else np.zeros(2, np.int32)
        rows = LossBatch(actions, outputs, column, column, column, self.distribution)
        return tuple(sorted({"loss", *jax.eval_shape(self.objective, outputs, self.example_values(), rows, now)[1]}))

    def example_values(self) -> np.ndarray:
        """Returns two rows of values, in the shape that the objective takes."""
        return np.ones(2, np.float32)


class PPOLearner(OnPolicyLearner):
    """This learner samples its policy, and improves it in steps that stay near the policy that played."""

    settings_class: ClassVar[Any] = PPOSettings
    algorithm_class: ClassVar[type[OnPolicy]] = PPO
    _usual_objective = staticmethod(clipped_loss)

    def parts(self) -> dict[str, Part]:
        objective = resolve(self.settings.loss or self._usual_objective, "loss", "__call__")
        return {"exploration": Sampling(self.cnn.module.distribution), "objective": objective}
