"""The gradients of the asynchronous learners. Their losses are summed over time and averaged over environments."""

import functools
from dataclasses import dataclass

import jax
import jax.numpy as jnp

from jaxcade.networks.algorithms import losses
from jaxcade.networks.algorithms.descent import Descent, Gradients, TrainState
from jaxcade.networks.algorithms.q_learning import QLearning
from jaxcade.networks.algorithms.segment import Segment, merge_time
from jaxcade.networks.schedules import Now
from jaxcade.networks.types import Array, Key, Metrics, Numbers, Tree

UNHALVED = 2
"""Asynchronous Q-learning descends on the whole squared error."""


@dataclass(frozen=True)
class PolicyGradient(Descent):
    """Advantage actor-critic."""

    @functools.partial(jax.jit, static_argnames="self", inline=True)
    def segment_gradients(
        self, state: TrainState, segment: Segment, key: Key, numbers: Numbers
    ) -> tuple[Gradients, Metrics]:
        stacks, shape, now = segment.stacks(), segment.first.shape, Now(self.settings, numbers)
        segment = segment.in_units(state.reward_unit)
        after = stacks, segment.cells(self.network, state.variables, stacks)

        def loss(outputs: Tree) -> tuple[jax.Array, Metrics]:
            logits, values, _ = outputs
            known = jax.lax.stop_gradient(values.reshape(shape))
            returns = segment.lambda_returns(segment.next_values(self.network, state.variables, after, known), now)
            actions, returns, weights = merge_time((segment.action, returns, segment.valid / shape[1]))
            return self.loss(logits, values, actions, returns, weights, now)

        return self.gradients(state, loss, key, merge_time(stacks), segment.first, segment.memory[1])

    @functools.partial(jax.jit, static_argnames="self")
    def summed_gradients(
        self, state: TrainState, stacks: Tree, actions: Array, returns: Array, key: Key, numbers: Numbers
    ) -> tuple[Gradients, Metrics]:
        """For finished returns."""
        rows = actions, returns / state.reward_unit, jnp.ones(len(actions)), Now(self.settings, numbers)
        return self.gradients(state, lambda outputs: self.loss(outputs[0], outputs[1], *rows), key, stacks)

    def loss(
        self, outputs: jax.Array, values: jax.Array, actions: Array, returns: Array, weights: Array, now: Now
    ) -> tuple[jax.Array, Metrics]:
        policy, advantages = self.network.distribution, returns - values
        entropy, gain = (
            weights @ policy.entropy(outputs),
            losses.policy_loss(policy.log_chance(outputs, actions), advantages),
        )
        policy_loss, value_loss = weights @ gain - now.entropy_bonus * entropy, weights @ advantages**2
        metrics = {"policy_loss": policy_loss, "value_loss": value_loss, "entropy": entropy / weights.sum().clip(1e-9)}
        return policy_loss + now.value_weight * value_loss, metrics


@dataclass(frozen=True)
class SegmentQLearning(QLearning):
    @functools.partial(jax.jit, static_argnames="self", inline=True)
    def segment_gradients(
        self, state: TrainState, segment: Segment, key: Key, numbers: Numbers
    ) -> tuple[Gradients, Metrics]:
        batch = segment.n_step_batch(numbers["n_step"], Now(self.settings, numbers).discount)
        weights = UNHALVED * len(segment.valid) * merge_time(segment.valid)
        gradients, metrics = self.td_gradients(state, batch, weights, key, numbers)
        return gradients, {"loss": metrics["loss"]}
