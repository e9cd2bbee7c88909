"""Gradient descent as pure functions over a state. An algorithm adds its loss."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
import optax

from jaxcade.networks import units
from jaxcade.networks.keys import fold_in
from jaxcade.networks.parts import is_users, name_of, resolve
from jaxcade.networks.schedules import ScheduledSettings
from jaxcade.networks.types import Array, Hyperparameters, Key, Metrics, Network, Numeric, Tree

Value = TypeVar("Value")
STATISTICS = "batch_stats"


class TrainState(NamedTuple):
    """A train state holds a network's weights, with the state of their optimiser."""

    params: Tree
    optimizer: Tree
    average: Tree | None
    """This is the moving average of `params`, where the settings ask for one."""
    target: Tree | None
    """These are the target network's weights. None bootstraps from `params`, as the legacy library did."""
    constants: Tree
    """These are the collections that no gradient changes, such as the mean frame and BatchNorm's statistics."""
    updates: Numeric

    @property
    def acting(self) -> Tree:
        return self.params if self.average is None else self.average

    @property
    def variables(self) -> Tree:
        """Returns the variables that acting needs, which are all that a weights file holds."""
        return self.variables_with(self.acting)

    @property
    def target_variables(self) -> Tree:
        return self.variables_with(self.target)

    @property
    def copies(self) -> dict[str, Tree]:
        """Returns each set of weights that the state holds, by the name of its field."""
        return {name: weights for name in ("params", "average", "target") if (weights := getattr(self, name))}

    @property
    def reward_unit(self) -> Numeric:
        """Returns what rewards are divided by before they are learned from."""
        return units.reward_unit(self.constants)

    def variables_with(self, params: Tree) -> Tree:
        return {**self.constants, "params": params}

    def with_target(self) -> "TrainState":
        """Returns the state with a copy of its weights as the target."""
        return self._replace(target=snapshot(self.acting))

    def with_target_every(self, period: int) -> "TrainState":
        """Returns the state with its weights copied to the target, if its updates are a multiple of `period`."""
        return self.with_target_if(period and self.updates % period == 0)

    def with_target_if(self, is_due: Numeric | np.bool_) -> "TrainState":
        return self._replace(target=when(is_due, lambda _: snapshot(self.acting), self.target))

    def with_target_moved(self, rate: Numeric) -> "TrainState":
        """Returns the state with its target moved by this share of the way to the trained weights."""
        return self._replace(target=optax.incremental_update(self.params, self.target, rate))

    def following(self, sample: units.Sample, discount: Numeric = 1.0, frame_stack: int = 1) -> "TrainState":
        """Returns the state with a sample taken into its running statistics, if it keeps any."""
        if not (statistics := units.statistics_in(self.constants)):
            return self
        # Only what changes goes through the compiled call, as the host loop makes one for every step.
        copies = self.copies
        layers = {name: units.first_layers(copies[name]) for name in copies if units.VECTORS in statistics}
        statistics, layers = _follow(statistics, layers, sample, discount, self.updates, frame_stack)
        moved = {name: copies[name] | layers[name] for name in layers}
        return self._replace(constants=self.constants | statistics, **moved)

    def scaled_like(self, other: "TrainState", frame_stack: int) -> "TrainState":
        """Returns the state with another network's scaling of the inputs. A running one leaves its outputs the same."""
        if units.INPUTS not in other.constants:
            return self
        inputs = other.constants[units.INPUTS]
        move, is_running = (
            (self.constants[units.INPUTS], inputs, self.updates, frame_stack),
            units.VECTORS in other.constants,
        )
        moved = {name: units.recentred(weights, *move) for name, weights in self.copies.items() if is_running}
        return self._replace(constants=self.constants | {units.INPUTS: inputs}, **moved)


@functools.partial(jax.jit, static_argnames="frame_stack", inline=True)
def _follow(
    statistics: Tree, layers: Tree, sample: units.Sample, discount: Numeric, updates: Numeric, frame_stack: int
) -> tuple[Tree, Tree]:
    new = units.followed(statistics, sample, discount)
    if layers and sample.vectors is not None:
        move = statistics[units.INPUTS], new[units.INPUTS], updates, frame_stack
        layers = {name: units.recentred(each, *move) for name, each in layers.items()}
    return new, layers


class Gradients(NamedTuple):
    params: Tree
    statistics: Tree
    """The statistics are the collections that the training pass has changed."""


@dataclass(frozen=True)
class Optimizer:
    """An optimiser holds a network, and the pure functions that train it. Equal ones share their compiled code."""

    network: Network
    settings: Any

    @functools.partial(jax.jit, static_argnames=("self", "with_target"))
    def init(self, variables: Tree, with_target: bool) -> TrainState:
        constants = dict(variables)
        params = constants.pop("params")
        average = snapshot(params) if getattr(self.settings, "weight_averaging", 0) else None
        optimizer = make_optimizer(ScheduledSettings(self.settings, self.settings.hyperparameters_at(0))).init(params)
        return TrainState(
            params, optimizer, average, snapshot(params) if with_target else None, constants, jnp.int32(0)
        )

    def gradients(
        self, state: TrainState, loss: Callable, key: Key, *inputs: Tree, method: str | Callable | None = None
    ) -> tuple[Gradients, Metrics]:
        """Returns the gradients of a loss, and its metrics.

        `loss` turns the network's outputs into a number and metrics, which come back with that number as `loss`. This
        is the one pass that trains: dropout draws, and BatchNorm measures the batch.
        """

        def total(params: Tree) -> tuple[jax.Array, tuple[Tree, Metrics]]:
            variables, keys = state.variables_with(params), {"noise": fold_in(key, 0), "dropout": fold_in(key, 1)}
            outputs, statistics = self.network.apply(variables, *inputs, rngs=keys, mutable=STATISTICS, method=method)
            value, metrics = loss(outputs)
            return value, (statistics, {**metrics, "loss": value})

        gradients, (statistics, metrics) = jax.grad(total, has_aux=True)(state.params)
        return Gradients(gradients, statistics), metrics

    def minimize(
        self, state: TrainState, loss: Callable[[Tree], jax.Array], now: ScheduledSettings
    ) -> tuple[TrainState, jax.Array]:
        """Makes one step down a loss, which is a function of the network's variables. It also returns that loss."""
        value, gradients = jax.value_and_grad(lambda params: loss(state.variables_with(params)))(state.params)
        return self.apply(state, Gradients(gradients, {}), now.hyperparameters), value

    @functools.partial(jax.jit, static_argnames="self", donate_argnames="state", inline=True)
    def apply(self, state: TrainState, gradients: Gradients, hyperparameters: Hyperparameters) -> TrainState:
        """Makes one step of the optimiser. A hyperparameter `rate_share` anneals its learning rate."""
        now, rate_share = ScheduledSettings(self.settings, hyperparameters), hyperparameters.get("rate_share", 1.0)
        steps, optimizer = make_optimizer(now).update(gradients.params, state.optimizer, state.params)
        if getattr(self.settings, "weight_decay", 0):
            shrinkage = now.learning_rate * now.weight_decay
            steps = jax.tree.map(lambda step, each: step - shrinkage * each * (each.ndim > 1), steps, state.params)
        params, average = optax.apply_updates(state.params, optax.tree.scale(rate_share, steps)), state.average
        if average is not None:
            average = optax.incremental_update(params, average, 1 - now.weight_averaging)
        constants = state.constants | gradients.statistics
        return TrainState(params, optimizer, average, state.target, constants, state.updates + 1)


def make_optimizer(now: ScheduledSettings) -> optax.GradientTransformation:
    rate, decay, epsilon = now.learning_rate, now.optimizer_decay, now.optimizer_epsilon
    if is_users(now.optimizer):  # ready-made, or a function of the learning rate
        optimizer = own(rate) if callable(own := resolve(now.optimizer, "optimizer")) else own
        if not isinstance(optimizer, optax.GradientTransformation):
            raise ValueError(f"the optimizer {name_of(now.optimizer)} is not an optax.GradientTransformation")
    elif now.optimizer == "adam":
        optimizer = optax.adam(rate, b2=decay, eps=epsilon)
    elif now.optimizer == "sgd":
        optimizer = optax.sgd(rate)
    else:
        optimizer = optax.rmsprop(rate, decay, epsilon, eps_in_sqrt=True, centered=now.optimizer == "centred-rmsprop")
    if not getattr(now.settings, "max_gradient_norm", 0):
        return optimizer
    cap = jnp.where(now.max_gradient_norm > 0, now.max_gradient_norm, jnp.inf)
    return optax.chain(optax.stateless(lambda gradients, _: _capped(gradients, cap)), optimizer)


def _capped(gradients: Tree, cap: Array) -> Tree:
    """Caps the gradients' global norm by one product, which XLA fuses into the optimiser.

    `optax.clip_by_global_norm` divides, in a pass of its own.
    """
    return optax.tree.scale(jnp.minimum(1, cap / optax.tree.norm(gradients)), gradients)


def when(condition: Numeric | np.bool_, function: Callable[[Value], Value], value: Value) -> Value:
    """Returns `function(value)` if the condition holds, and else `value`.

    It decides by a plain `if` on the host, and by a branch inside compiled code.
    """
    if isinstance(condition, jax.core.Tracer):
        return jax.lax.cond(condition, function, lambda same: same, value)
    return function(value) if condition else value


@jax.jit
def is_finite(tree: Tree) -> jax.Array:
    return jnp.stack([jnp.isfinite(part).all() for part in jax.tree.leaves(tree)]).all()


@jax.jit
def snapshot(tree: Tree) -> Tree:
    """Returns a copy that outlives the original, which the next update overwrites in place."""
    return jax.tree.map(jnp.copy, tree)
