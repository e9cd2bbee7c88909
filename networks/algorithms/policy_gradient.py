"""Advantage actor-critic as pure functions over a state."""

import functools
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp

from jaxcade.networks.algorithms import losses
from jaxcade.networks.algorithms.descent import Descent, TrainState
from jaxcade.networks.algorithms.returns import returns_of
from jaxcade.networks.algorithms.segment import Segment, following, merge_time
from jaxcade.networks.layers.actor_critic import ActorCritic
from jaxcade.networks.settings import ActorCriticSettings

Tree = Any
Figures = dict[str, jax.Array]


@dataclass(frozen=True)
class PolicyGradient(Descent):
    network: ActorCritic
    settings: ActorCriticSettings

    @functools.partial(jax.jit, static_argnames=("self", "has_cuts"))
    def segment_gradients(
        self, state: TrainState, segment: Segment, discount: Any, has_cuts: bool
    ) -> tuple[Figures, Tree]:
        """Figures to report, and the gradients of the loss summed over time and averaged over environments.

        A step's next value is that of the step after it. Only the last successors need a pass of their own,
        unless `has_cuts` says that a return bootstraps earlier.
        """
        stacks, shape = segment.stacks(), segment.action.shape
        apart = slice(0 if has_cuts else -1, None)

        def loss(params: Tree) -> tuple[jax.Array, Figures]:
            logits, values, cells = self._outputs(state, params, merge_time(stacks), segment.first, segment.memory[1])
            seen, successors, cells = jax.tree.map(lambda part: part[apart], (stacks, segment.successor, cells))
            ahead = self._values_ahead(state, following(seen, successors), jax.lax.stop_gradient(cells))
            next_values = jnp.roll(values.reshape(shape), -1, 0).at[apart].set(ahead.reshape(-1, shape[1]))
            returns = returns_of(segment, next_values, discount, self.settings.gae_lambda)
            actions, returns, weights = merge_time((segment.action, returns, segment.valid / shape[1]))
            return self._loss(logits, values, actions, returns, weights)

        gradients, figures = jax.grad(loss, has_aux=True)(state.params)
        return figures, gradients

    @functools.partial(jax.jit, static_argnames="self")
    def summed_gradients(self, state: TrainState, stacks: Tree, actions: Any, returns: Any) -> tuple[Figures, Tree]:
        """For finished returns: the figures, and the gradients of the rows' summed loss."""

        def loss(params: Tree) -> tuple[jax.Array, Figures]:
            logits, values, _ = self._outputs(state, params, stacks)
            return self._loss(logits, values, actions, returns, jnp.ones(len(actions)))

        gradients, figures = jax.grad(loss, has_aux=True)(state.params)
        return figures, gradients

    @functools.partial(jax.jit, static_argnames="self")
    def chances_and_values(self, state: TrainState, stacks: Tree) -> tuple[jax.Array, jax.Array]:
        logits, values, _ = self._outputs(state, state.params, stacks)
        return jax.nn.softmax(logits), values

    def _loss(self, logits: Any, values: Any, actions: Any, returns: Any, weights: Any) -> tuple[jax.Array, Figures]:
        advantages = jax.lax.stop_gradient(returns) - values
        entropy = weights @ losses.entropy(logits)
        policy_loss = weights @ losses.policy_loss(logits, actions, advantages) - self.settings.entropy_bonus * entropy
        value_loss = weights @ advantages**2
        loss = policy_loss + self.settings.value_weight * value_loss
        mean_entropy = entropy / jnp.maximum(weights.sum(), 1e-9)
        return loss, {"loss": loss, "policy_loss": policy_loss, "value_loss": value_loss, "entropy": mean_entropy}

    def _values_ahead(self, state: TrainState, stacks: Tree, cells: Tree) -> jax.Array:
        """Each of the (T, N) stacks goes on from its own state of the LSTM."""
        stacks, cells = merge_time((stacks, cells))
        goes_on = jnp.zeros((1, len(jax.tree.leaves(stacks)[0])), bool)
        return self._outputs(state, state.params, stacks, goes_on, cells)[1]

    def _outputs(self, state: TrainState, params: Tree, *inputs: Any) -> Any:
        return self.network.apply(state.variables_with(params), *inputs)
