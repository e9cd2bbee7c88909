"""Random network distillation (Burda et al., 2019)."""

from dataclasses import dataclass
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxcade.envs.spec import Observation
from jaxcade.networks.blueprint import Blueprint, map_shapes
from jaxcade.networks.keys import key_of
from jaxcade.networks.losses.legacy import regression_step
from jaxcade.networks.optimizer import Optimizer, TrainState
from jaxcade.networks.settings import CNNSettings
from jaxcade.networks.types import Array, Key, Numeric, Tree

_FEATURES, _MAX_HIDDEN_UNITS, _BATCH = 64, 128, 32
_MAX_DEVIATIONS = 5
_PASSES = 4
"""The predictor makes this many passes over each batch, as in the paper.

With one, a frame seen ten times still has half the error of an unseen one.
"""
_NEW_ERROR = 30
"""An error this many times the mean of all so far counts as wholly new."""
_SETTINGS = CNNSettings(
    input_scaling="none",
    initializer="glorot",
    optimizer="adam",
    learning_rate=3e-4,
    optimizer_decay=0.999,
    optimizer_epsilon=1e-8,
)


class Distilled(NamedTuple):
    target: Tree
    predictor: TrainState
    seen: Numeric
    mean: Observation
    variance: Observation
    mean_error: Numeric
    unlearned: tuple[Observation, Array]
    """This is room for a batch of inputs and their truths, of which the first `waiting` are real."""
    waiting: Numeric


@dataclass(frozen=True)
class Distillation:
    """This bonus rates a frame by how wrong a trained network is about what a fixed, random one makes of it."""

    body: str
    hidden_units: int

    def init(self, frame: Observation, key: Key) -> Distilled:
        blueprint, optimizer = self._network(frame)
        target, predictor = (blueprint.initial_variables(int(word) >> 1) for word in key)
        mean, variance = (map_shapes(lambda part: np.zeros(part.shape, np.float32), frame) for _ in range(2))
        room = map_shapes(lambda x: np.zeros((_BATCH, 1, *x.shape), "f"), mean), np.zeros((_BATCH, _FEATURES), "f")
        nothing = np.float32(0)
        return Distilled(target, optimizer.init(predictor, False), nothing, mean, variance, nothing, room, np.int32(0))

    def visit(self, state: Distilled, frames: Observation) -> tuple[Distilled, jax.Array]:
        optimizer, count = self._network(state.mean)[1], len(jax.tree.leaves(frames)[0])
        share = count / (state.seen + count)
        mean = jax.tree.map(lambda x, old: old + (x - old).mean(0) * share, frames, state.mean)
        spread = jax.tree.map(lambda x, old, new: ((x - old) * (x - new)).mean(0), frames, state.mean, mean)
        variance = jax.tree.map(lambda old, new: old + (new - old) * share, state.variance, spread)
        inputs = jax.tree.map(_whitened, frames, mean, variance)
        truth, guess = (optimizer.network.apply(each, inputs) for each in (state.target, state.predictor.variables))
        errors = ((guess - truth) ** 2).mean(1)
        mean_error = state.mean_error + (errors.mean() - state.mean_error) * share
        state = state._replace(seen=state.seen + count, mean=mean, variance=variance, mean_error=mean_error)
        return _learn(optimizer, state, (inputs, truth)), jnp.minimum(errors / (_NEW_ERROR * mean_error + 1e-20), 1)

    def _network(self, frame: Observation) -> tuple[Blueprint, Optimizer]:
        settings = _SETTINGS.replace(network=self.body, hidden_units=min(self.hidden_units, _MAX_HIDDEN_UNITS))
        blueprint = Blueprint(map_shapes(lambda part: (1, *part.shape), frame), _FEATURES, settings)
        return blueprint, Optimizer(blueprint.network, settings)


def _whitened(frames: Array, mean: Array, variance: Array) -> jax.Array:
    """Returns the frames standardised and clipped, as stacks of one."""
    return ((frames - mean)[:, None] / (jnp.sqrt(variance.clip(0)) + 1e-6)).clip(-_MAX_DEVIATIONS, _MAX_DEVIATIONS)


def _learn(optimizer: Optimizer, state: Distilled, examples: tuple[Observation, Array]) -> Distilled:
    """Trains the predictor on each frame as it comes, in batches of one size for any number of environments."""

    def queued(old: Array, new: Array) -> jax.Array:
        return jax.lax.dynamic_update_slice_in_dim(jnp.concatenate([old, new]), new, state.waiting, 0)

    queue = jax.tree.map(queued, state.unlearned, examples)
    batches, waiting = jnp.divmod(state.waiting + len(examples[1]), _BATCH)

    def batch(index: Numeric) -> Tree:
        return jax.tree.map(lambda x: x.take(index * _BATCH + jnp.arange(_BATCH), 0, mode="clip"), queue)

    def step(index: Numeric, predictor: TrainState) -> TrainState:
        key = key_of(0)  # these networks draw nothing
        return regression_step(optimizer, predictor, (*batch(index // _PASSES), 1.0), key, {})[0]

    predictor = jax.lax.fori_loop(0, batches * _PASSES, step, state.predictor)
    return state._replace(predictor=predictor, unlearned=batch(batches), waiting=waiting)
