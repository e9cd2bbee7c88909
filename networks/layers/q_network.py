"""The action-value network: a trunk and a head."""

import math
from typing import Any

import flax.linen as nn
import jax

from jaxcade.networks.layers.lstm import Cell, remember
from jaxcade.networks.layers.noisy import NoisyDense
from jaxcade.networks.layers.trunk import Trunk
from jaxcade.networks.types import Array, Part, Tree


class QNetwork(Trunk):
    """From stacks of frames to (B, num_actions) values. The fields are those of `CNNSettings`."""

    dueling: bool = False
    head: Part = None
    noisy: bool = False
    noise_scale: float = 0.5

    def __call__(self, stacks: Tree) -> jax.Array:
        return self.head.values(self.outputs(stacks))

    @nn.compact
    def outputs(self, stacks: Tree) -> jax.Array:
        """(B, num_actions, *head.shape)."""
        return self._outputs_of(self._features(stacks))

    def _outputs_of(self, features: jax.Array) -> jax.Array:
        shape = (self.num_actions + self.dueling, *getattr(self.head, "shape", ()))
        outputs = self._output(math.prod(shape), "output")(features).reshape(-1, *shape)
        if not self.dueling:
            return outputs
        value, advantages = outputs[:, :1], outputs[:, 1:]
        return value + advantages - advantages.mean(1, keepdims=True)

    def _layer(self, size: int, **options: Any) -> nn.Module:
        return NoisyDense(size, self.noise_scale, **options) if self.noisy else nn.Dense(size, **options)


class RecurrentQNetwork(QNetwork):
    """With the face of `ActorCritic`. Without its LSTM it has the weights of a `QNetwork`."""

    lstm: bool = False

    @nn.compact
    def __call__(self, stacks: Tree, first: Array = None, cell: Cell = None) -> Tree:
        """Each action's value, the best of them, and the LSTM's states."""
        features, cells = remember(self._features(stacks), first, cell, self.lstm * self.hidden_units)
        values = self._outputs_of(features)
        return values, values.max(-1), cells
