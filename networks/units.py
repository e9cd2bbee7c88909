"""Frees learning from an environment's units, by running statistics of its rewards and its observations.

The statistics are among a network's constants, so they are saved, sent and sharded with its weights. Replays and
rollouts keep raw numbers: observations are scaled as a network reads them, and rewards as a loss does.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxcade.masks import FORBIDDEN, is_forbidden
from jaxcade.networks.types import UNSET, Array, Numeric, Tree
from jaxcade.texts import numbers_in

REWARDS, VECTORS, INPUTS = "reward_statistics", "input_statistics", "inputs"
RETURN_SIZE = 30
"""The returns of a steady stream of rewards are about this large once they are scaled."""
_RECENCY = 3
"""A step's weight grows with its number to this power less one, so the first tenth of a run counts for a thousandth."""
_MOMENTS = "mean", "distance", "spread"
_ROUNDING = 1e-6
_NORMAL_SPREAD = np.sqrt(np.pi / 2)
"""This is the spread of a normal distribution with a deviation of 1."""


class Sample(NamedTuple):
    """A sample holds what the running statistics need of (T, N) steps. They pass over a field that is None."""

    valid: Array
    vectors: list[Array] | None = None
    reward: Array | None = None
    ended: Array = UNSET


def vectors_in(frames: Tree) -> list[Array] | None:
    """Returns the parts of (T, N) frames, or None if any of them is a picture. Texts are left out."""
    parts = jax.tree.leaves(numbers_in(frames))
    return parts if parts and all(part.ndim == 3 for part in parts) else None


def blank_rewards() -> Tree:
    return dict.fromkeys(("steps", "size", "largest", "endings"), np.float32(0)) | {"unit": np.float32(1)}


def blank_vectors(vectors: list[Array]) -> Tree:
    blanks = [np.zeros(part.shape[-1], np.float32) for part in vectors]
    moments = {f"{name}{index}": blank for index, blank in enumerate(blanks) for name in _MOMENTS}
    return moments | {"steps": np.float32(0)}


def statistics_in(constants: Tree) -> Tree:
    """Returns the collections that `followed` changes."""
    names = (REWARDS, VECTORS, INPUTS) if VECTORS in constants else (REWARDS,)
    return {name: constants[name] for name in names if name in constants}


def followed(statistics: Tree, sample: Sample, discount: Numeric) -> Tree:
    """Returns the statistics with a sample taken in."""
    if REWARDS in statistics and sample.reward is not None:
        statistics = statistics | {REWARDS: _followed_rewards(statistics[REWARDS], sample, sample.reward, discount)}
    if VECTORS in statistics and sample.vectors is not None:
        statistics = statistics | _followed_vectors(statistics[VECTORS], sample.vectors, sample.valid)
    return statistics


def reward_unit(constants: Tree) -> Numeric:
    """Returns what rewards are divided by before they are learned from."""
    return constants[REWARDS]["unit"] if REWARDS in constants else 1.0


def in_points(values: Array, constants: Tree) -> Array:
    """Returns a network's values in the units of the environment's rewards. A forbidden action stays the worst."""
    return _in_points(values, reward_unit(constants)) if REWARDS in constants else values


@jax.jit
def _in_points(values: Array, unit: Numeric) -> jax.Array:
    return jnp.where(is_forbidden(values), FORBIDDEN * jnp.maximum(unit, 1), values * unit)


def first_layers(params: Tree) -> Tree:
    """Returns the dense layers that read the scaled vectors. Behind a critic's shared layers, its heads do not."""
    ending = "shared_dense0" if "shared_dense0" in params else "dense0"
    return {name: params[name] for name in params if name.endswith(ending)}


def recentred(params: Tree, old: Tree, new: Tree, updates: Numeric, frame_stack: int) -> Tree:
    """Returns the weights with biases that undo the move from the `old` means of the inputs to the `new` ones.

    Otherwise a policy would drift as the means follow its own play, and that can wreck it. Weights that have had no
    `updates` stay as they are.
    """
    moves = [
        (new[f"mean{index}"] - old[f"mean{index}"]) * jnp.minimum(old[f"gain{index}"], new[f"gain{index}"])
        for index in range(len(new) // 2)
    ]
    move = jnp.where(updates > 0, jnp.concatenate([jnp.tile(each, frame_stack) for each in moves]), 0)

    def undone(layer: Tree) -> Tree:
        # A critic's inputs end in the action, and a seat's policy lacks the global state, which comes last.
        rows = min(len(move), layer["kernel"].shape[-2])
        return layer | {"bias": layer["bias"] + move[:rows] @ layer["kernel"][..., :rows, :]}

    return params | {name: undone(layer) for name, layer in first_layers(params).items()}


def _weights(steps: Numeric, valid: Array) -> tuple[Array, Array]:
    """Returns the new count of steps, and the weight of each step of a sample in a running mean."""
    new = valid.sum()
    steps = steps + new
    return steps, valid * jnp.minimum(1 / new.clip(1), _RECENCY / steps.clip(1))


def _moved(mean: Array, numbers: Array, weights: Array) -> Array:
    return mean + jnp.where(weights > 0, weights * (numbers - mean), 0).sum((0, 1))


def _followed_rewards(old: Tree, sample: Sample, rewards: Array, discount: Numeric) -> Tree:
    """Returns the statistics of rewards with a sample taken in, and the unit that they give.

    The unit keeps every reward within 1, and the return of a steady stream of them within `RETURN_SIZE`.
    """
    (steps, weights), sizes = _weights(old["steps"], sample.valid), jnp.abs(rewards)
    size, endings = _moved(old["size"], sizes, weights), _moved(old["endings"], sample.ended, weights)
    largest = sizes.max(where=sample.valid, initial=old["largest"])
    horizon = 1 / jnp.maximum(1 - discount * (1 - endings), 1 / steps.clip(1))
    unit = jnp.where(largest > 0, jnp.maximum(largest, size * horizon / RETURN_SIZE), 1)
    return {"steps": steps, "size": size, "largest": largest, "endings": endings, "unit": unit}


def _followed_vectors(old: Tree, parts: list[Array], valid: Array) -> Tree:
    """Returns the statistics of vectors with a sample taken in, and the scaling that they give.

    A feature's spread is its mean squared distance from its mean, over its mean distance. Unlike the deviation, that
    does not shrink as a flag grows rare, so a rare flag never drowns the other features.
    """
    steps, weights = _weights(old["steps"], valid)
    new, inputs, weights = {"steps": steps}, dict[str, Array](), weights[..., None]
    for index, vectors in enumerate(parts):
        mean, distance, spread = (old[f"{name}{index}"] for name in _MOMENTS)
        mean = _moved(mean, vectors, weights)
        distances = jnp.abs(vectors - mean)
        distances *= distances > _ROUNDING * jnp.abs(mean)
        distance = _moved(distance, distances, weights)
        spread = _moved(spread, distances, weights * distances / jnp.where(distance > 0, distance, 1))
        new |= {f"{name}{index}": each for name, each in zip(_MOMENTS, (mean, distance, spread), strict=True)}
        inputs |= {f"mean{index}": mean, f"gain{index}": jnp.where(spread > 0, _NORMAL_SPREAD / spread, 0)}
    return {VECTORS: new, INPUTS: inputs}
