"""An LSTM that forgets where an episode starts."""

from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp

Cell = tuple[jax.Array, jax.Array] | None
"""An LSTM's state, or None where there is no LSTM."""


def remember(features: jax.Array, first: Any, cell: Cell, units: int) -> tuple[jax.Array, Cell]:
    """The features with the LSTM's output, and its states (T, N, units) after each step. 0 units mean no LSTM.

    Args:
        features: (T * N, F), step after step.
        first: (T, N), where an episode starts. None means one step, which starts one.
        cell: The state before the first step.
    """
    if not units:
        return features, None
    first = jnp.ones((1, len(features)), bool) if first is None else first
    cell = cell or (jnp.zeros((first.shape[1], units)),) * 2
    unroll = nn.scan(_step, variable_broadcast="params", split_rngs={"params": False})
    cells: Any = unroll(nn.OptimizedLSTMCell(units, name="lstm"), cell, (features.reshape(*first.shape, -1), first))[1]
    # The present reaches the outputs directly too, so the LSTM need only learn what to keep.
    return jnp.concatenate([features, cells[1].reshape(len(features), -1)], -1), cells


def _step(lstm: nn.Module, cell: Cell, step: tuple[jax.Array, jax.Array]) -> tuple[Cell, Cell]:
    features, first = step
    cell, _ = lstm(jax.tree.map(lambda part: jnp.where(first[:, None], 0, part), cell), features)
    return cell, cell
