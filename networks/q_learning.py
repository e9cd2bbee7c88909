"""Q-learning as pure functions over a state: init, values, gradients, apply."""

import functools
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax

from networks import augmentation, losses
from networks.optimizers import make_optimizer
from networks.q_network import QNetwork
from networks.settings import CNNSettings

Tree = Any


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

    def values(self, state: QState, params: Tree, stacks: Tree) -> Any:
        return self.network.apply({**state.constants, "params": params}, stacks)

    def gradients(self, state: QState, batch: Batch) -> tuple[jax.Array, Tree]:
        """The TD loss and its gradients."""
        if self.settings.shift_pixels:
            state, batch = self._shifted(state, batch)
        target = state.params if state.target is None else state.target
        selector = next_values = self.values(state, target, batch.next_states)
        if self.settings.double_q:
            selector = self.values(state, state.params, batch.next_states)
        targets = losses.bootstrap(batch.returns, batch.discounts, next_values, selector)

        def loss(params: Tree) -> jax.Array:
            values = self.values(state, params, batch.states)
            widened = targets - self.settings.action_gap * losses.regret(values, batch.actions)
            return losses.td_loss(values, batch.actions, widened, self.settings.loss)

        return jax.value_and_grad(loss)(state.params)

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
    def update(self, state: QState, batch: Batch) -> tuple[QState, jax.Array]:
        loss, gradients = self.gradients(state, batch)
        return self.apply(state, gradients), loss

    @functools.partial(jax.jit, static_argnames="self", donate_argnames="state")
    def regress(self, state: QState, stacks: Tree, truth: Any, mask: Any) -> tuple[QState, jax.Array, jax.Array]:
        """One update toward given values. Also returns the loss and the values from before it."""

        def loss(params: Tree) -> tuple[jax.Array, jax.Array]:
            values = self.values(state, params, stacks)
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
