"""Sustained exploration: each environment keeps its random key for a while, and so explores in one direction.

Noise that is drawn afresh at each step cancels itself. Held, it gives epsilon-z-greedy (Dabney, Ostrovski and Barreto,
2021) for values, and coloured noise for a policy. Each single step is still drawn with the same chances.
It is plain array arithmetic, so that the host loop pays for no compiled call.
"""

import jax
import jax.numpy as jnp
import numpy as np

from jaxcade.networks.keys import random_words
from jaxcade.networks.types import Array, Key


def blank_holds(num_envs: int) -> np.ndarray:
    """Returns a row for each environment, with the two words of its key and the steps that this has left."""
    return np.zeros((num_envs, 3), np.uint32)


def hold(holds: Array, first: Array, key: Key, longest: Array, power: float = 1.0) -> tuple[Array, Key]:
    """Returns the next holds, and a row for each environment with its held key and a fresh one.

    One hold in `k ** power` lasts k steps or more, up to `longest`. A new game starts a new one.
    """
    xp = jnp if any(isinstance(each, jax.Array) for each in (holds, key, longest)) else np
    words = random_words(key, holds.size).reshape(holds.shape)
    lengths = (1 / xp.maximum(shares_of(words[:, 2]) ** (1 / power), 1 / (longest + 0.5))).astype(np.uint32)
    is_over = first | (holds[:, 2] == 0)
    keys, left = xp.where(is_over[:, None], words[:, :2], holds[:, :2]), xp.where(is_over, lengths, holds[:, 2])
    return xp.column_stack([keys, left - 1]), xp.column_stack([keys, words[:, :2]])


def is_held(key: Key) -> bool:
    """Returns whether there are keys for each row, as `hold` gives them, in place of one for all."""
    return key.ndim == 2


def shares_of(words: Array) -> Array:
    """Returns a uniform number from 0 to just below 1 for each random word."""
    return (words >> 8).astype(np.float32) / (1 << 24)
