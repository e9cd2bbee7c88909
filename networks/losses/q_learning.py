"""The parts that Q-learning is built from: the tables of action values, a further target rule, and the heads."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import jax
import jax.numpy as jnp
import optax

from jaxcade.networks.keys import fold_in
from jaxcade.networks.layers.trunk import masked
from jaxcade.networks.losses.equations import bootstrap, chosen, entropy
from jaxcade.networks.losses.returns import Batch
from jaxcade.networks.optimizer import TrainState
from jaxcade.networks.schedules import ScheduledSettings
from jaxcade.networks.types import Array, Key, Network, Tree


class ActionValues(NamedTuple):
    """A target rule may use these tables of values, each (batch, actions). A pass that it leaves unused is never run.

    An action that a mask forbids has the value `FORBIDDEN`, which is -1e9.
    """

    online: jax.Array
    """These are the trained weights' values of the batch's states."""
    online_next: jax.Array
    target: jax.Array
    """These are the target network's values of the batch's states."""
    target_next: jax.Array


@dataclass(frozen=True)
class Munchausen:
    """This target rule gives a soft target, and a bonus of the taken action's log-probability.

    It is Munchausen DQN's (Vieillard, Pietquin and Geist, 2020).
    """

    alpha: float = 0.9
    tau: float = 0.03

    def __call__(self, batch: Batch, q: ActionValues, settings: ScheduledSettings) -> tuple[Array, Array]:
        taken = chosen(jax.nn.log_softmax(q.target / self.tau), batch.actions)
        bonus, next_logits = self.alpha * (self.tau * taken).clip(-1, 0), q.target_next / self.tau
        rewards = bootstrap(batch.returns + bonus, batch.discounts, self.tau * entropy(next_logits))
        return rewards, jax.nn.softmax(next_logits)


class Head:
    """A head defines a network's outputs for each action, and their loss. A subclass writes `values` and `loss`."""

    shape: tuple[int, ...] = ()
    """This is the shape of one action's outputs."""

    def values(self, outputs: jax.Array) -> jax.Array:
        """Returns the expected return, with the axes of `shape` gone."""
        return outputs

    def loss(self, outputs: jax.Array, targets: jax.Array, next_outputs: jax.Array) -> jax.Array:
        """Returns each row's loss.

        `outputs` are the taken action's, and `targets` are the next `outcomes` after a Bellman step.
        """
        raise NotImplementedError(f"the head {type(self).__name__} needs a `loss`")

    def outcomes(self, outputs: jax.Array) -> jax.Array:
        """Returns the possible returns that one action's outputs allow for."""
        return outputs

    def mix(self, outputs: jax.Array, probs: jax.Array) -> jax.Array:
        """Returns the outputs of a choice among the actions, by mixing their outputs with the weights `probs`."""
        return jnp.einsum("ba,ba...->b...", probs, outputs, precision="highest")

    def errors(self, outputs: jax.Array, targets: jax.Array, losses: jax.Array) -> jax.Array:
        """Returns each row's error, which decides its priority."""
        return losses


TD_LOSSES = {"squared": optax.l2_loss, "huber": optax.huber_loss}


@dataclass(frozen=True)
class ValueHead(Head):
    """This is the usual head, in which an action's output is its value.

    The setting `loss` picks one of `TD_LOSSES`, or a user's.
    """

    td_loss: Callable[[jax.Array, jax.Array], jax.Array]

    def loss(self, outputs: jax.Array, targets: jax.Array, next_outputs: jax.Array) -> jax.Array:
        return self.td_loss(outputs, targets)

    def errors(self, outputs: jax.Array, targets: jax.Array, losses: jax.Array) -> jax.Array:
        return jnp.abs(outputs - targets)


class Passes:
    """This holds a Q-network's passes over a batch, beside the one that trains. Those that go unused are never run."""

    def __init__(self, network: Network, state: TrainState, batch: Batch, key: Key) -> None:
        @functools.partial(jax.jit, inline=True)  # traced once for its three passes
        def outputs_of(params: Tree, key: Key, *inputs: Tree) -> jax.Array:
            return network.apply(state.variables_with(params), *inputs, rngs={"noise": key}, method="outputs")

        target, self._batch, self._head = state.params if state.target is None else state.target, batch, network.head
        self._target = outputs_of(target, fold_in(key, 4), *batch.inputs(network, state.variables_with(target)))
        self._online_of = functools.partial(outputs_of, state.params, fold_in(key, 3))
        self.target_next = batch.ahead(self._target, functools.partial(outputs_of, target, fold_in(key, 5)))
        """These are the target network's outputs for the next states."""

    def action_values(self, online: jax.Array) -> ActionValues:
        """Returns the four tables of action values, given the outputs of the pass that trains."""
        batch, known = self._batch, jax.lax.stop_gradient(online)
        outputs = batch.here(known), batch.ahead(known, self._online_of), batch.here(self._target), self.target_next
        return ActionValues(*map(masked, map(self._head.values, outputs), (batch.states, batch.next_states) * 2))


def check_shape(name: str, array: Array, shape: tuple[int, ...]) -> None:
    """Raises ValueError unless the array has that shape, as broadcasting would let a user's part train on nonsense."""
    if jnp.shape(array) != shape:
        raise ValueError(f"{name} must have the shape {shape}, a row for each step, not {jnp.shape(array)}")
