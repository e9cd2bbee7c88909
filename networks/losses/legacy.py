"""The losses that the legacy library's networks train themselves by, when no learner holds them."""

import functools

import jax
import jax.numpy as jnp

from jaxcade.networks.keys import fold_in
from jaxcade.networks.layers.trunk import masked
from jaxcade.networks.losses.actor_critic import actor_critic_loss
from jaxcade.networks.losses.equations import bootstrap, chosen, masked_squared_error
from jaxcade.networks.losses.q_learning import Passes
from jaxcade.networks.losses.returns import Batch
from jaxcade.networks.optimizer import Gradients, Optimizer, TrainState
from jaxcade.networks.schedules import ScheduledSettings
from jaxcade.networks.types import Hyperparameters, Key, Metrics, Numeric, Tree

_compiled = functools.partial(jax.jit, static_argnames="optimizer")


@_compiled
def q_gradients(
    optimizer: Optimizer, state: TrainState, batch: Batch, weights: Numeric, key: Key, _: Hyperparameters
) -> tuple[Gradients, Metrics]:
    """Returns the gradients that regress each taken action on its reward and the target network's best next value."""
    head, next_outputs = optimizer.network.head, Passes(optimizer.network, state, batch, fold_in(key, 2)).target_next
    values = masked(head.values(next_outputs), batch.next_states)
    ahead = head.mix(next_outputs, jax.nn.one_hot(values.argmax(1), values.shape[1]))
    targets = bootstrap(batch.returns, batch.discounts, head.outcomes(ahead))

    def loss(outputs: jax.Array) -> tuple[jax.Array, Metrics]:
        return (weights * head.loss(chosen(outputs, batch.actions), targets, ahead)).mean(), {}

    return optimizer.gradients(state, loss, key, batch.states, method="outputs")


@functools.partial(_compiled, donate_argnames="state")
def plain_q_step(
    optimizer: Optimizer, state: TrainState, batch: Batch, weights: Numeric, key: Key, hyperparameters: Hyperparameters
) -> tuple[TrainState, Metrics]:
    if any(getattr(optimizer.settings, name) for name in ("double_q", "action_gap", "target", "shift_pixels")):
        raise ValueError("double_q, action_gap, target and shift_pixels need a DQNLearner; train the `cnn` of one")
    gradients, metrics = q_gradients(optimizer, state, batch, weights, key, hyperparameters)
    return optimizer.apply(state, gradients, hyperparameters), metrics


@functools.partial(_compiled, donate_argnames="state")
def regression_step(
    optimizer: Optimizer, state: TrainState, rows: Tree, key: Key, hyperparameters: Hyperparameters
) -> tuple[TrainState, Metrics]:
    """Makes one step of regression, given `rows` of stacks, their true values and a mask.

    The metrics have the `loss` and the `values` from before the step.
    """
    stacks, truth, mask = rows

    def loss(values: jax.Array) -> tuple[jax.Array, Metrics]:
        return masked_squared_error(values, truth / state.reward_unit, mask), {"values": values}

    gradients, metrics = optimizer.gradients(state, loss, key, stacks)
    return optimizer.apply(state, gradients, hyperparameters), metrics


@_compiled
def policy_gradients(
    optimizer: Optimizer, state: TrainState, stacks: Tree, rows: Tree, key: Key, hyperparameters: Hyperparameters
) -> tuple[Gradients, Metrics]:
    """Returns the gradients of the actor-critic loss, and metrics.

    `rows` are the actions and their finished returns.
    """
    (actions, returns), now = rows, ScheduledSettings(optimizer.settings, hyperparameters)

    def loss(heads: Tree) -> tuple[jax.Array, Metrics]:
        columns = actions, returns / state.reward_unit, jnp.ones(len(actions))
        return actor_critic_loss(optimizer.network.distribution, heads[0], heads[1], *columns, now)

    return optimizer.gradients(state, loss, key, stacks)
