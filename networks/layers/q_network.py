"""The action-value network: a trunk and a head."""

import math
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp

from jaxcade.networks.layers.memory import Cell
from jaxcade.networks.layers.noisy import NoisyDense
from jaxcade.networks.layers.trunk import Trunk, masked
from jaxcade.networks.types import Array, Part, Tree

_COSINES = 64


class QNetwork(Trunk):
    """A Q-network maps stacks of frames to (B, num_actions) values. The fields are those of `CNNSettings`."""

    dueling: bool = False
    head: Part = None
    noisy: bool = False
    noise_scale: float = 0.5

    def __call__(self, stacks: Tree) -> jax.Array:
        return self.unrolled(stacks)[0]

    def unrolled(
        self, stacks: Tree, first: Array | None = None, cell: Cell = None
    ) -> tuple[jax.Array, jax.Array, Cell]:
        features, cell = self.remembered(stacks, first, cell)
        values = masked(self._values(self.from_features(features)), stacks)
        return values, values.max(-1), cell

    def outputs(self, stacks: Tree, first: Array | None = None, cell: Cell = None) -> jax.Array:
        """Returns the head's raw outputs, with the shape (B, num_actions, *head.shape)."""
        return self.from_features(self.remembered(stacks, first, cell)[0])

    @nn.compact
    def from_features(self, features: jax.Array) -> jax.Array:
        return self._outputs_of(features, self.head.shape if self.head else ())

    def _values(self, outputs: jax.Array) -> jax.Array:
        return self.head.values(outputs) if self.head else outputs

    def _outputs_of(self, features: jax.Array, each_action: tuple[int, ...] = ()) -> jax.Array:
        shape = (self.num_actions + self.dueling, *each_action)
        outputs = self._output(math.prod(shape), "output")(features).reshape(-1, *shape)
        if not self.dueling:
            return outputs
        value, advantages = outputs[:, :1], outputs[:, 1:]
        return value + advantages - advantages.mean(1, keepdims=True)

    def _layer(self, size: int, **options: Any) -> nn.Module:
        return NoisyDense(size, self.noise_scale, **options) if self.noisy else super()._layer(size, **options)


class ImplicitQuantileNetwork(QNetwork):
    """This Q-network gives quantiles of the return: at random levels in training, and else at evenly spaced ones."""

    @nn.compact
    def from_features(self, features: jax.Array) -> jax.Array:
        shape = len(features), self.head.shape[0]
        within = jax.random.uniform(self.make_rng("noise"), shape) if self.has_rng("noise") else jnp.full(shape, 0.5)
        levels = (jnp.arange(shape[1]) + within) / shape[1]
        cosines = jnp.cos(jnp.pi * levels[..., None] * jnp.arange(_COSINES))
        asked = features[:, None] * nn.relu(self._dense(features.shape[1], "levels")(cosines))
        quantiles = self._outputs_of(asked.reshape(math.prod(shape), -1)).reshape(*shape, -1).swapaxes(1, 2)
        return jnp.stack(jnp.broadcast_arrays(quantiles, levels[:, None]), -1)


class RecurrentQNetwork(QNetwork):
    """This network has the interface of `ActorCritic`, and the weights of a `QNetwork`."""

    def __call__(self, stacks: Tree, first: Array | None = None, cell: Cell = None) -> Tree:
        return self.unrolled(stacks, first, cell)
