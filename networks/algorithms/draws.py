"""Randomness for acting inside compiled code. Each environment has a key, so sharding changes no draw."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np


def new_keys(rng: np.random.RandomState, count: int) -> np.ndarray:
    return rng.randint(2**32, size=(count, 2), dtype=np.uint32)


def following(keys: jax.Array) -> jax.Array:
    """Counting up is much cheaper than a split."""
    return keys + jnp.array([0, 1], jnp.uint32)


def uniforms(keys: jax.Array, size: int) -> tuple[jax.Array, jax.Array]:
    """(N, size) draws from 0 to 1, and the next keys."""
    return jax.vmap(lambda key: jax.random.uniform(key, (size,), minval=1e-30))(keys), following(keys)


def epsilon_greedy(keys: jax.Array, values: jax.Array, epsilon: Any) -> tuple[jax.Array, jax.Array]:
    """An action for each row, and the next keys."""
    draws, keys = uniforms(keys, 2)
    guesses = (draws[:, 1] * values.shape[1]).astype(jnp.int32)
    return jnp.where(draws[:, 0] < epsilon, guesses, values.argmax(1)), keys


def sample(keys: jax.Array, logits: jax.Array) -> tuple[jax.Array, jax.Array]:
    """A draw from each row's policy, and the next keys."""
    return jax.vmap(jax.random.categorical)(keys, logits), following(keys)
