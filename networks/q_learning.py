"""Q-learning as pure functions over a state: init, values, gradients, apply."""

import functools
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax

from networks import augmentation, losses
from networks.optimizers import make_optimizer
from networks.q_network import QNetwork, noise_from
from networks.settings import CNNSettings

Tree = Any
_DRAWS_PER_UPDATE = 3


class Batch(NamedTuple):
    states: Tree
    actions: Any
    returns: Any
    """The discounted rewards between each state and its next state."""
    discounts: Any
    """The weight of the next state's value: 0 after a terminal state."""
    next_states: Tree


class QState(NamedTuple):
    params: Tree
    optimizer: Tree
    average: Tree | None
    """The moving average of `params`, where the settings ask for one."""
    target: Tree | None
    """None bootstraps from `params`, as the legacy library did."""
    constants: Tree
    """The network's untrained collections, such as the mean frame."""
    updates: jax.Array

    @property
    def acting(self) -> Tree:
        return self.params if self.average is None else self.average

    @property
    def variables(self) -> Tree:
        """All that acting needs, and all that a weights file holds."""
        return {**self.constants, "params": self.acting}


@dataclass(frozen=True)
class QLearning:
    """Hashable, so that equal networks and settings share their compiled code."""

    network: QNetwork
    settings: CNNSettings

    @functools.partial(jax.jit, static_argnames=("self", "with_target"))
    def init(self, variables: Tree, with_target: bool) -> QState:
        constants = dict(variables)
        params = constants.pop("params")
        average = snapshot(params) if self.settings.weight_averaging else None
        target = snapshot(params) if with_target else None
        return QState(params, make_optimizer(self.settings).init(params), average, target, constants, jnp.int32(0))

    def outputs(self, state: QState, params: Tree, stacks: Tree, draw: int | None = None) -> Any:
        """Noisy layers get other noise for each update, and for each `draw` within it."""
        noise = noise_from(None if draw is None else state.updates * _DRAWS_PER_UPDATE + draw)
        return self.network.apply({**state.constants, "params": params}, stacks, rngs=noise, method="outputs")

    def gradients(self, state: QState, batch: Batch, weights: Any = 1.0) -> tuple[tuple[jax.Array, jax.Array], Tree]:
        """The mean of the rows' weighted losses and each row's unweighted error, and that mean's gradients."""
        if self.settings.shift_pixels:
            state, batch = self._shifted(state, batch)
        head, following = self.network.head, self._best_outputs(state, batch.next_states)

        def loss(params: Tree) -> tuple[jax.Array, jax.Array]:
            outputs = self.outputs(state, params, batch.states, draw=0)
            regrets = jax.lax.stop_gradient(losses.regret(head.values(outputs), batch.actions))
            returns = batch.returns - self.settings.action_gap * regrets
            targets = losses.bootstrap(returns, batch.discounts, head.outcomes(following))
            each, errors = head.compare(losses.chosen(outputs, batch.actions), targets, following, self.settings.loss)
            return (weights * each).mean(), errors

        return jax.value_and_grad(loss, has_aux=True)(state.params)

    def _best_outputs(self, state: QState, stacks: Tree) -> jax.Array:
        """The target network's outputs for the best action. With double Q the trained weights choose it."""
        outputs = self.outputs(state, state.params if state.target is None else state.target, stacks, draw=1)
        judged = self.outputs(state, state.params, stacks, draw=2) if self.settings.double_q else outputs
        return losses.chosen(outputs, self.network.head.values(judged).argmax(-1))

    def _shifted(self, state: QState, batch: Batch) -> tuple[QState, Batch]:
        """The mean frame moves along with the images, so that it still blanks their background."""
        reach = self.settings.shift_pixels
        shift = functools.partial(augmentation.shift, offset=augmentation.nth_offset(state.updates, reach), reach=reach)
        states, next_states = shift((batch.states, batch.next_states), batch_axes=2)
        constants = {
            name: shift(each, batch_axes=0) if name == "inputs" else each for name, each in state.constants.items()
        }
        return state._replace(constants=constants), batch._replace(states=states, next_states=next_states)

    def apply(self, state: QState, gradients: Tree) -> QState:
        steps, optimizer = make_optimizer(self.settings).update(gradients, state.optimizer, state.params)
        params, average = optax.apply_updates(state.params, steps), state.average
        if average is not None:
            average = optax.incremental_update(params, average, 1 - self.settings.weight_averaging)
        return state._replace(params=params, optimizer=optimizer, average=average, updates=state.updates + 1)

    @functools.partial(jax.jit, static_argnames="self", donate_argnames="state")
    def update(self, state: QState, batch: Batch, weights: Any = 1.0) -> tuple[QState, jax.Array, jax.Array]:
        (loss, errors), gradients = self.gradients(state, batch, weights)
        return self.apply(state, gradients), loss, errors

    @functools.partial(jax.jit, static_argnames="self", donate_argnames="state")
    def regress(self, state: QState, stacks: Tree, truth: Any, mask: Any) -> tuple[QState, jax.Array, jax.Array]:
        """One update toward given values. Also returns the loss and the values from before it."""

        def loss(params: Tree) -> tuple[jax.Array, jax.Array]:
            values = self.network.head.values(self.outputs(state, params, stacks))
            return losses.masked_squared_error(values, truth, mask), values

        (error, values), gradients = jax.value_and_grad(loss, has_aux=True)(state.params)
        return self.apply(state, gradients), error, values


@functools.cache
def without(algorithm: QLearning, names: tuple[str, ...]) -> QLearning:
    """The algorithm with some of its settings at 0."""
    return QLearning(algorithm.network, algorithm.settings.replace(**dict.fromkeys(names, 0)))


@jax.jit
def snapshot(tree: Tree) -> Tree:
    """A copy that outlives the original, which the next update overwrites in place."""
    return jax.tree.map(jnp.copy, tree)
