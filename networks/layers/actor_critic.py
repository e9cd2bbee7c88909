"""The actor-critic network: a trunk, an optional LSTM, a policy and a value."""

import flax.linen as nn
import jax

from jaxcade.networks.layers.lstm import Cell, remember
from jaxcade.networks.layers.trunk import Trunk
from jaxcade.networks.types import Array, Tree

ADVANTAGES = "advantages"


class ActorCritic(Trunk):
    lstm: bool = False

    @nn.compact
    def __call__(self, stacks: Tree, first: Array = None, cell: Cell = None) -> tuple[jax.Array, jax.Array, Cell]:
        """Logits (T * N, num_actions), values (T * N,), and the LSTM's states. The arguments are as for `remember`."""
        features, cells = remember(self._features(stacks), first, cell, self.lstm * self.hidden_units)
        return *self._policy_and_value(features), cells

    @nn.compact
    def with_advantages(self, stacks: Tree) -> tuple[jax.Array, jax.Array, jax.Array]:
        """For weights that have a third head, of each action's advantage."""
        features = self._features(stacks)
        return *self._policy_and_value(features), self._output(self.num_actions, ADVANTAGES)(features)

    def _policy_and_value(self, features: jax.Array) -> tuple[jax.Array, jax.Array]:
        return self._output(self.num_actions, "policy")(features), self._output(1, "value")(features)[:, 0]
