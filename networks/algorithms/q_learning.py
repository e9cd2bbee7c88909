"""One update of Q-learning, as pure functions: the target rule, the head's loss, a step, and the target's copy."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import jax
import jax.numpy as jnp
import optax

from jaxcade.networks.algorithms.augmentation import shifted
from jaxcade.networks.algorithms.descent import Descent, Gradients, TrainState, snapshot, when
from jaxcade.networks.algorithms.draws import branch
from jaxcade.networks.algorithms.losses import bootstrap, chosen, entropy, masked_squared_error, regret
from jaxcade.networks.algorithms.returns import Batch
from jaxcade.networks.layers.trunk import masked
from jaxcade.networks.parts import resolve
from jaxcade.networks.schedules import Now
from jaxcade.networks.settings import CNNSettings
from jaxcade.networks.types import Array, Key, Metrics, Numbers, Part, Tree


class ActionValues(NamedTuple):
    """What a target rule may use, each (batch, actions). A pass that it leaves unused is never run.

    An action that a mask forbids has the value `FORBIDDEN`, which is -1e9.
    """

    online: jax.Array
    """The trained weights' values of the batch's states."""
    online_next: jax.Array
    target: jax.Array
    """The target network's."""
    target_next: jax.Array


def greedy_target(batch: Batch, q: ActionValues, settings: Now) -> tuple[jax.Array, jax.Array]:
    """The usual target rule. A rule gives each row's rewards, and the chance of each action in its next state."""
    best = (q.online_next if settings.double_q else q.target_next).argmax(-1)
    rewards = batch.returns - settings.action_gap * regret(q.online, batch.actions)
    return rewards, jax.nn.one_hot(best, q.online.shape[-1])


@dataclass(frozen=True)
class Munchausen:
    """A soft target, and a bonus of the taken action's log-chance (Vieillard, Pietquin and Geist, 2020)."""

    alpha: float = 0.9
    tau: float = 0.03

    def __call__(self, batch: Batch, q: ActionValues, settings: Now) -> tuple[jax.Array, jax.Array]:
        taken = chosen(jax.nn.log_softmax(q.target / self.tau), batch.actions)
        bonus, next_logits = self.alpha * (self.tau * taken).clip(-1, 0), q.target_next / self.tau
        rewards = bootstrap(batch.returns + bonus, batch.discounts, self.tau * entropy(next_logits))
        return rewards, jax.nn.softmax(next_logits)


TARGET_RULES: dict[Part, Part] = {None: greedy_target, "greedy": greedy_target, "munchausen": Munchausen()}


class Head:
    """What a network says of each action, and the loss that trains it. A subclass writes `values` and `loss`."""

    shape: tuple[int, ...] = ()
    """Of one action's outputs."""

    def values(self, outputs: jax.Array) -> jax.Array:
        """The expected return, with the axes of `shape` gone."""
        return outputs

    def loss(self, outputs: jax.Array, targets: jax.Array, next_outputs: jax.Array) -> jax.Array:
        """Each row's. `outputs` are the taken action's, and `targets` are the next `outcomes` after a Bellman step."""
        raise NotImplementedError(f"the head {type(self).__name__} needs a `loss`")

    def outcomes(self, outputs: jax.Array) -> jax.Array:
        """The returns that one action's outputs allow for."""
        return outputs

    def mix(self, outputs: jax.Array, chances: jax.Array) -> jax.Array:
        """The outputs of a choice among the actions, from theirs."""
        return jnp.einsum("ba,ba...->b...", chances, outputs, precision="highest")

    def errors(self, outputs: jax.Array, targets: jax.Array, losses: jax.Array) -> jax.Array:
        """Each row's, for its priority."""
        return losses


TD_LOSSES = {"squared": optax.l2_loss, "huber": optax.huber_loss}


@dataclass(frozen=True)
class ValueHead(Head):
    """The usual head: an action's output is its value. The setting `loss` picks one of `TD_LOSSES`, or a user's."""

    td_loss: Callable[[jax.Array, jax.Array], jax.Array]

    def loss(self, outputs: jax.Array, targets: jax.Array, next_outputs: jax.Array) -> jax.Array:
        return self.td_loss(outputs, targets)

    def errors(self, outputs: jax.Array, targets: jax.Array, losses: jax.Array) -> jax.Array:
        return jnp.abs(outputs - targets)


@dataclass(frozen=True)
class QLearning(Descent):
    settings: CNNSettings
    target_period: int = 0
    """Updates between copies to the target network."""

    def update(
        self, state: TrainState, batch: Batch, weights: Array, key: Key, numbers: Numbers, count: int | None = None
    ) -> tuple[TrainState, Metrics]:
        """The host gives this update's `count`, as reading it from the state would wait for the result."""
        state, metrics = self.descend(state, batch, weights, key, numbers)
        return self.copy_target(state, count or state.updates), metrics

    @functools.partial(jax.jit, static_argnames="self", donate_argnames="state", inline=True)
    def descend(
        self, state: TrainState, batch: Batch, weights: Array, key: Key, numbers: Numbers
    ) -> tuple[TrainState, Metrics]:
        gradients, metrics = self.td_gradients(state, batch, weights, key, numbers)
        return self.apply(state, gradients, numbers, numbers.get("rate_share", 1.0)), metrics

    @functools.partial(jax.jit, static_argnames="self", inline=True)
    def td_gradients(
        self, state: TrainState, batch: Batch, weights: Array, key: Key, numbers: Numbers
    ) -> tuple[Gradients, Metrics]:
        """Of the mean of the rows' weighted losses. The metrics have that `loss`, and the rows' unweighted `errors`."""
        now, head = Now(self.settings, numbers), self.network.head
        target_rule = resolve(TARGET_RULES.get(self.settings.target, self.settings.target), "target", "__call__")
        if not hasattr(batch, "inputs"):  # a user's replay need only give the fields
            batch = Batch(*(getattr(batch, name) for name in Batch._fields))
        state, batch = shifted(state, batch.in_units(state.reward_unit), branch(key, 2), now)

        @functools.partial(jax.jit, inline=True)  # traced once for its three passes
        def outputs_of(params: Tree, key: Key, *inputs: Tree) -> jax.Array:
            return self.network.apply(state.variables_with(params), *inputs, rngs={"noise": key}, method="outputs")

        target = state.params if state.target is None else state.target
        of_target = outputs_of(target, branch(key, 4), *batch.inputs(self.network, state.variables_with(target)))
        target_next = batch.ahead(of_target, functools.partial(outputs_of, target, branch(key, 5)))

        def loss(online: jax.Array) -> tuple[jax.Array, Metrics]:
            outputs, known = batch.here(online), jax.lax.stop_gradient(online)
            online_next = batch.ahead(known, functools.partial(outputs_of, state.params, branch(key, 3)))
            values = map(head.values, (batch.here(known), online_next, batch.here(of_target), target_next))
            q = ActionValues(*map(masked, values, (batch.states, batch.next_states) * 2))
            rewards, next_chances = target_rule(batch, q, now)
            _check_shape("the target rule's rewards", rewards, batch.actions.shape)
            _check_shape("the target rule's chances", next_chances, q.online.shape)
            taken, ahead = chosen(outputs, batch.actions), head.mix(target_next, next_chances)
            targets = bootstrap(rewards, batch.discounts, head.outcomes(ahead))
            losses = head.loss(taken, targets, ahead)
            _check_shape("the losses", losses, batch.actions.shape)
            return (weights * losses).mean(), {"errors": head.errors(taken, targets, losses)}

        inputs = batch.inputs(self.network, state.variables_with(state.params))
        return self.gradients(state, loss, key, *inputs, method="outputs")

    def copy_target(self, state: TrainState, count: Array) -> TrainState:
        is_due = self.target_period and count % self.target_period == 0
        return state._replace(target=when(is_due, lambda _: snapshot(state.acting), state.target))

    @functools.partial(jax.jit, static_argnames="self", donate_argnames="state", inline=True)
    def regress(
        self, state: TrainState, stacks: Tree, truth: Array, mask: Array, key: Key, numbers: Numbers
    ) -> tuple[TrainState, Metrics]:
        """One step toward given values. The metrics have the `loss` and the `values` from before it."""

        def loss(values: jax.Array) -> tuple[jax.Array, Metrics]:
            return masked_squared_error(values, truth / state.reward_unit, mask), {"values": values}

        gradients, metrics = self.gradients(state, loss, key, stacks)
        return self.apply(state, gradients, numbers), metrics


def _check_shape(name: str, array: Array, shape: tuple[int, ...]) -> None:
    """Broadcasting would let a user's part train on nonsense."""
    if jnp.shape(array) != shape:
        raise ValueError(f"{name} must have the shape {shape}, a row for each step, not {jnp.shape(array)}")
