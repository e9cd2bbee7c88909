"""Q-learning as pure functions over a state: outputs, gradients, update."""

import functools
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from jaxcade.networks.algorithms import augmentation, losses
from jaxcade.networks.algorithms.descent import Descent, TrainState
from jaxcade.networks.algorithms.returns import n_step_return
from jaxcade.networks.algorithms.segment import Segment, following, merge_time
from jaxcade.networks.layers.q_network import QNetwork, noise_from
from jaxcade.networks.settings import CNNSettings

Tree = Any
_DRAWS_PER_UPDATE = 3
_UNHALVED = 2
"""Asynchronous Q-learning descends on the whole squared error."""


class Batch(NamedTuple):
    states: Tree
    actions: Any
    returns: Any
    """The discounted rewards between each state and its next state."""
    discounts: Any
    """The weight of the next state's value: 0 after a terminal state."""
    next_states: Tree

    @classmethod
    def of_segment(cls, segment: Segment, n_step: int, discount: Any) -> "Batch":
        """A row for each step. Its window ends after `n_step` rewards, or where the segment stops a return."""
        steps, lanes = segment.action.shape
        ahead = (jnp.arange(steps)[:, None] + jnp.arange(min(n_step, steps))).clip(max=steps - 1)
        rewards, stops = (jnp.moveaxis(jnp.asarray(each)[ahead], 1, -1) for each in (segment.reward, segment.stop))
        used = stops.cumsum(-1) == stops
        last = jnp.arange(steps)[:, None] + used.sum(-1) - 1, jnp.arange(lanes)
        returns, discounts = n_step_return(rewards, used, jnp.asarray(segment.terminal)[last], discount)
        stacks = segment.stacks()
        next_states = jax.tree.map(lambda part: part[last], following(stacks, segment.successor))
        return merge_time(cls(stacks, segment.action, returns, discounts, next_states))


@dataclass(frozen=True)
class QLearning(Descent):
    network: QNetwork
    settings: CNNSettings

    def outputs(self, state: TrainState, params: Tree, stacks: Tree, draw: int | None = None) -> Any:
        """Noisy layers get other noise for each update, and for each `draw` within it."""
        noise = noise_from(None if draw is None else state.updates * _DRAWS_PER_UPDATE + draw)
        return self.network.apply(state.variables_with(params), stacks, rngs=noise, method="outputs")

    def gradients(
        self, state: TrainState, batch: Batch, weights: Any = 1.0
    ) -> tuple[tuple[jax.Array, jax.Array], Tree]:
        """The mean of the rows' weighted losses and each row's unweighted error, and that mean's gradients."""
        state, batch = shifted(state, batch, self.settings.shift_pixels)
        head, ahead = self.network.head, self._best_outputs(state, batch.next_states)

        def loss(params: Tree) -> tuple[jax.Array, jax.Array]:
            outputs = self.outputs(state, params, batch.states, draw=0)
            regrets = jax.lax.stop_gradient(losses.regret(head.values(outputs), batch.actions))
            returns = batch.returns - self.settings.action_gap * regrets
            targets = losses.bootstrap(returns, batch.discounts, head.outcomes(ahead))
            each, errors = head.compare(losses.chosen(outputs, batch.actions), targets, ahead, self.settings.loss)
            return (weights * each).mean(), errors

        return jax.value_and_grad(loss, has_aux=True)(state.params)

    @functools.partial(jax.jit, static_argnames=("self", "n_step"))
    def segment_gradients(
        self, state: TrainState, segment: Segment, discount: Any, n_step: int
    ) -> tuple[dict[str, jax.Array], Tree]:
        """Figures to report, and the gradients of the loss summed over time and averaged over environments."""
        weights = merge_time(segment.valid) * len(segment.valid)
        (loss, _), gradients = self.gradients(state, Batch.of_segment(segment, n_step, discount), _UNHALVED * weights)
        return {"loss": loss}, gradients

    @functools.partial(jax.jit, static_argnames="self")
    def summed_gradients(self, state: TrainState, batch: Batch) -> tuple[jax.Array, Tree]:
        """The sum of the rows' losses, and its gradients."""
        (loss, _), gradients = self.gradients(state, batch, _UNHALVED * len(batch.actions))
        return loss, gradients

    def _best_outputs(self, state: TrainState, stacks: Tree) -> jax.Array:
        """The target network's outputs for the best action. With double Q the trained weights choose it."""
        outputs = self.outputs(state, state.params if state.target is None else state.target, stacks, draw=1)
        judged = self.outputs(state, state.params, stacks, draw=2) if self.settings.double_q else outputs
        return losses.chosen(outputs, self.network.head.values(judged).argmax(-1))

    @functools.partial(jax.jit, static_argnames="self", donate_argnames="state")
    def update(self, state: TrainState, batch: Batch, weights: Any = 1.0) -> tuple[TrainState, jax.Array, jax.Array]:
        (loss, errors), gradients = self.gradients(state, batch, weights)
        return self.apply(state, gradients), loss, errors

    @functools.partial(jax.jit, static_argnames="self", donate_argnames="state")
    def regress(
        self, state: TrainState, stacks: Tree, truth: Any, mask: Any
    ) -> tuple[TrainState, jax.Array, jax.Array]:
        """One update toward given values. Also returns the loss and the values from before it."""

        def loss(params: Tree) -> tuple[jax.Array, jax.Array]:
            values = self.network.head.values(self.outputs(state, params, stacks))
            return losses.masked_squared_error(values, truth, mask), values

        (error, values), gradients = jax.value_and_grad(loss, has_aux=True)(state.params)
        return self.apply(state, gradients), error, values


def shifted(state: TrainState, batch: Batch, reach: int) -> tuple[TrainState, Batch]:
    """The mean frame moves along with the images, so that it still blanks their background."""
    if not reach:
        return state, batch
    shift = functools.partial(augmentation.shift, offset=augmentation.nth_offset(state.updates, reach), reach=reach)
    states, next_states = shift((batch.states, batch.next_states), batch_axes=2)
    constants = {
        name: shift(each, batch_axes=0) if name == "inputs" else each for name, each in state.constants.items()
    }
    return state._replace(constants=constants), batch._replace(states=states, next_states=next_states)


@functools.cache
def without(algorithm: QLearning, names: tuple[str, ...]) -> QLearning:
    """The algorithm with some of its settings at 0."""
    return QLearning(algorithm.network, algorithm.settings.replace(**dict.fromkeys(names, 0)))
