"""Gradient descent as pure functions over a state: init and apply. An algorithm adds its gradients."""

import functools
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax

from jaxcade.networks.algorithms.optimizers import make_optimizer
from jaxcade.networks.settings import LAST_SCHEDULED_STEP

Tree = Any


class TrainState(NamedTuple):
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
        return self.variables_with(self.acting)

    def variables_with(self, params: Tree) -> Tree:
        return {**self.constants, "params": params}


@dataclass(frozen=True)
class Descent:
    """Hashable, so that equal networks and settings share their compiled code."""

    network: Any
    settings: Any

    @property
    def _averaging(self) -> float:
        return getattr(self.settings, "weight_averaging", 0)

    @functools.partial(jax.jit, static_argnames=("self", "with_target"))
    def init(self, variables: Tree, with_target: bool) -> TrainState:
        constants = dict(variables)
        params = constants.pop("params")
        average = snapshot(params) if self._averaging else None
        target = snapshot(params) if with_target else None
        return TrainState(params, make_optimizer(self.settings).init(params), average, target, constants, jnp.int32(0))

    def apply(self, state: TrainState, gradients: Tree, rate_share: Any = 1.0) -> TrainState:
        """One step of the optimiser, with that share of its learning rate."""
        steps, optimizer = make_optimizer(self.settings).update(gradients, state.optimizer, state.params)
        params, average = optax.apply_updates(state.params, optax.tree.scale(rate_share, steps)), state.average
        if average is not None:
            average = optax.incremental_update(params, average, 1 - self._averaging)
        return state._replace(params=params, optimizer=optimizer, average=average, updates=state.updates + 1)


def count_on(count: Any, more: Any) -> jax.Array:
    """A step count for schedules, which stays at the end of all of them and so cannot overflow."""
    return jnp.minimum(count + more, LAST_SCHEDULED_STEP)


@jax.jit
def is_finite(tree: Tree) -> jax.Array:
    return jnp.stack([jnp.isfinite(part).all() for part in jax.tree.leaves(tree)]).all()


@jax.jit
def snapshot(tree: Tree) -> Tree:
    """A copy that outlives the original, which the next update overwrites in place."""
    return jax.tree.map(jnp.copy, tree)
