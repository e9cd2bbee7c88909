"""Frees learning from an environment's units, by running statistics of its rewards and its observations.

The statistics are among a network's constants, so they are saved, sent and sharded with its weights. Replays and
rollouts keep raw numbers: observations are scaled as a network reads them, and rewards as a loss does.
"""

import os
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxcade.masks import FORBIDDEN, is_forbidden, without_mask
from jaxcade.networks.types import Array, Tree

REWARDS, VECTORS, INPUTS = "reward_statistics", "input_statistics", "inputs"
RETURN_SIZE = float(os.environ.get("RS", 10))
"""About how large the returns of a dense task are once they are scaled."""
REWARD_SIZE = float(os.environ.get("RM", 1))
_RECENCY = 3
"""A step's weight grows with its number to this power less one, so the first tenth of a run counts for a thousandth."""
_ROUNDING = 1e-6
_NORMAL_SPREAD = np.sqrt(np.pi / 2)
"""Of a normal distribution with a deviation of 1."""


class Sample(NamedTuple):
    """What the statistics need of (T, N) steps. They pass over a field that is None."""

    valid: Array
    vectors: dict[str, Array] | None = None
    reward: Array = None
    ended: Array = None


def vectors_in(frames: Tree, batch_axes: int = 2) -> dict[str, Array]:
    """Returns the parts of some frames that are no pictures, by their places among all the parts."""
    parts = jax.tree.leaves(without_mask(frames))
    return {str(index): part for index, part in enumerate(parts) if part.ndim == batch_axes + 1}


def blank_rewards() -> Tree:
    return dict.fromkeys(("steps", "size", "largest", "endings"), np.float32(0)) | {"unit": np.float32(1)}


def blank_vectors(stacks: Tree) -> Tree:
    sizes = {index: part.shape[-1] for index, part in vectors_in(stacks).items()}
    moments = {f"{name}{index}": np.zeros(sizes[index], np.float32) for index in sizes for name in _MOMENTS}
    return moments | {"steps": np.float32(0)}


def statistics_in(constants: Tree) -> Tree:
    """Returns the collections that `follow` changes. Pictures keep the scaling of the warm-up, and are left out."""
    found = {name: constants[name] for name in (REWARDS, VECTORS) if name in constants}
    if VECTORS in found:
        places = [name.removeprefix("spread") for name in found[VECTORS] if name.startswith("spread")]
        found[INPUTS] = {name + place: constants[INPUTS][name + place] for place in places for name in ("mean", "gain")}
    return found


def with_statistics(constants: Tree, statistics: Tree) -> Tree:
    return constants | {name: constants[name] | each for name, each in statistics.items()}


def follow(constants: Tree, sample: Sample, discount: Array = 1.0) -> Tree:
    """Returns the constants with a sample taken into their statistics, if they have any."""
    statistics = statistics_in(constants)
    return with_statistics(constants, _follow(statistics, sample, discount)) if statistics else constants


def reward_unit(constants: Tree) -> Array:
    """Returns what rewards are divided by before they are learned from."""
    return constants[REWARDS]["unit"] if REWARDS in constants else 1.0


def in_points(values: Array, constants: Tree) -> Array:
    """Returns a network's values in the units of the environment's rewards. A forbidden action stays the worst."""
    return _in_points(values, reward_unit(constants)) if REWARDS in constants else values


@jax.jit
def _in_points(values: Array, unit: Array) -> jax.Array:
    return jnp.where(is_forbidden(values), FORBIDDEN * jnp.maximum(unit, 1), values * unit)


@jax.jit
def _follow(statistics: Tree, sample: Sample, discount: Array) -> Tree:
    followed = {}
    if REWARDS in statistics and sample.reward is not None:
        followed[REWARDS] = _follow_rewards(statistics[REWARDS], sample, discount)
    if VECTORS in statistics and sample.vectors is not None:
        followed[VECTORS], followed[INPUTS] = _follow_vectors(statistics[VECTORS], sample)
    return followed


def _weights(steps: Array, valid: Array) -> tuple[jax.Array, jax.Array]:
    """Returns the new count of steps, and the weight of each step of a sample in a running mean."""
    new = valid.sum()
    steps = steps + new
    return steps, valid * jnp.minimum(1 / new.clip(1), _RECENCY / steps.clip(1))


def _moved(mean: Array, numbers: Array, weights: Array) -> jax.Array:
    return mean + jnp.where(weights > 0, weights * (numbers - mean), 0).sum((0, 1))


def _follow_rewards(old: Tree, sample: Sample, discount: Array) -> Tree:
    """The unit keeps every reward within 1, and the return of a steady stream of rewards near `RETURN_SIZE`."""
    (steps, weights), sizes = _weights(old["steps"], sample.valid), jnp.abs(sample.reward)
    size, endings = _moved(old["size"], sizes, weights), _moved(old["endings"], sample.ended, weights)
    largest = sizes.max(where=sample.valid, initial=old["largest"])
    horizon = 1 / jnp.maximum(1 - discount * (1 - endings), 1 / steps.clip(1))
    unit = jnp.where(largest > 0, jnp.maximum(largest / REWARD_SIZE, size * horizon / RETURN_SIZE), 1)
    return {"steps": steps, "size": size, "largest": largest, "endings": endings, "unit": unit}


_MOMENTS = "mean", "distance", "spread"


def _follow_vectors(old: Tree, sample: Sample) -> tuple[Tree, Tree]:
    """Returns the statistics, and the scaling that they give.

    A feature's spread is its mean squared distance from its mean, over its mean distance. Unlike the deviation, that
    does not shrink as a flag grows rare, so a rare flag never drowns the other features.
    """
    steps, weights = _weights(old["steps"], sample.valid)
    new, inputs, weights = {"steps": steps}, {}, weights[..., None]
    for place, vectors in (sample.vectors or {}).items():
        mean, distance, spread = (old[name + place] for name in _MOMENTS)
        mean = _moved(mean, vectors, weights)
        distances = jnp.abs(vectors - mean)
        distances *= distances > _ROUNDING * jnp.abs(mean)
        distance = _moved(distance, distances, weights)
        spread = _moved(spread, distances, weights * distances / jnp.where(distance > 0, distance, 1))
        new |= {name + place: each for name, each in zip(_MOMENTS, (mean, distance, spread), strict=True)}
        inputs |= {f"mean{place}": mean, f"gain{place}": jnp.where(spread > 0, _NORMAL_SPREAD / spread, 0)}
    return new, inputs
