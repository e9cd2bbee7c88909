"""The actor-critic network: a trunk, an optional LSTM, a policy and a value."""

from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp

from networks.trunk import Trunk

Cell = tuple[jax.Array, jax.Array] | None
"""An LSTM's state, or None where there is no LSTM."""


class ActorCritic(Trunk):
    lstm: bool = False

    @nn.compact
    def __call__(self, stacks: Any, first: Any = None, cell: Cell = None) -> tuple[jax.Array, jax.Array, Cell]:
        """Logits (T * N, num_actions), values (T * N,), and the LSTM's states (T, N, units) after each step.

        Args:
            stacks: (T * N, stack, *frame), step after step.
            first: (T, N), where an episode starts and the LSTM forgets. None means one step, which starts one.
            cell: The LSTM's state before the first step.
        """
        features = self._features(stacks)
        cells: Any = None
        if self.lstm:
            first = jnp.ones((1, len(features)), bool) if first is None else first
            cell = cell or (jnp.zeros((first.shape[1], self.hidden_units)),) * 2
            unroll = nn.scan(_remember, variable_broadcast="params", split_rngs={"params": False})
            lstm = nn.OptimizedLSTMCell(self.hidden_units, name="lstm")
            _, cells = unroll(lstm, cell, (features.reshape(*first.shape, -1), first))
            # The present reaches the outputs directly too, so the LSTM need only learn what to keep.
            features = jnp.concatenate([features, cells[1].reshape(len(features), -1)], -1)
        return self._output(self.num_actions, "policy")(features), self._output(1, "value")(features)[:, 0], cells


def _remember(lstm: nn.Module, cell: Cell, step: tuple[jax.Array, jax.Array]) -> tuple[Cell, Cell]:
    features, first = step
    cell, _ = lstm(jax.tree.map(lambda part: jnp.where(first[:, None], 0, part), cell), features)
    return cell, cell
