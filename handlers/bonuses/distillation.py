"""Random network distillation (Burda et al., 2019)."""

import functools
from typing import Any

import jax
import numpy as np

from jaxcade.envs.spec import Observation
from jaxcade.handlers.random_streams import new_seed
from jaxcade.networks.cnn import CNN
from jaxcade.networks.settings import CNNSettings

_FEATURES, _MAX_HIDDEN_UNITS, _BATCH = 64, 128, 32
_MAX_DEVIATIONS = 5
_NEW_ERROR = 10
"""An error this many times the mean of all so far counts as wholly new."""


class Distillation:
    """A frame is as new as a trained network is wrong about what a fixed, random one makes of it."""

    def __init__(self, frame: Observation, body: str, hidden_units: int, rng: np.random.RandomState) -> None:
        shape = jax.tree.map(lambda part: (None, 1, *part.shape), frame)
        settings = CNNSettings(
            network=body,
            hidden_units=min(hidden_units, _MAX_HIDDEN_UNITS),
            input_scaling="none",
            initializer="glorot",
            optimizer="adam",
            learning_rate=3e-4,
            optimizer_decay=0.999,
            optimizer_epsilon=1e-8,
        )
        self._target, self._predictor = (CNN(shape, _FEATURES, settings=settings, seed=new_seed(rng)) for _ in range(2))
        self._seen = 0
        self._mean = jax.tree.map(lambda part: np.zeros(part.shape, np.float32), frame)
        self._variance = jax.tree.map(np.copy, self._mean)
        self._mean_error = 0.0
        self._unlearned = (
            jax.tree.map(lambda part: part[None, None][:0], self._mean),
            np.zeros((0, _FEATURES), np.float32),
        )

    def visit(self, frames: Observation) -> np.ndarray:
        count = len(jax.tree.leaves(frames)[0])
        self._seen += count
        share = count / self._seen
        inputs = jax.tree.map(functools.partial(_whitened, share=share), frames, self._mean, self._variance)
        truth = self._target.get_output(inputs)
        errors = ((self._predictor.get_output(inputs) - truth) ** 2).mean(1)
        self._mean_error += (float(errors.mean()) - self._mean_error) * share
        self._learn(inputs, truth)
        # Squared, or the small errors of familiar frames would add up to more than a reward that ends the game.
        return np.minimum(errors / (_NEW_ERROR * self._mean_error + 1e-20), 1) ** 2

    def _learn(self, inputs: Observation, truth: np.ndarray) -> None:
        """Each frame once, in batches of one size for any number of environments."""
        waiting = jax.tree.map(lambda *parts: np.concatenate(parts), self._unlearned, (inputs, truth))
        while len(waiting[1]) >= _BATCH:
            inputs, truth = jax.tree.map(lambda part: part[:_BATCH], waiting)
            self._predictor.train(inputs, truth, np.ones_like(truth))
            waiting = jax.tree.map(lambda part: part[_BATCH:], waiting)
        self._unlearned = waiting

    def get_state(self) -> dict[str, Any]:
        return {
            "networks": [self._target.get_state(), self._predictor.get_state()],
            **_copied({name: getattr(self, name) for name in _FIELDS}),
        }

    def set_state(self, state: dict[str, Any]) -> None:
        for cnn, saved in zip((self._target, self._predictor), state["networks"], strict=True):
            cnn.set_state(saved)
        vars(self).update(_copied({name: state[name] for name in _FIELDS}))


_FIELDS = ("_seen", "_mean", "_variance", "_mean_error", "_unlearned")


def _whitened(frames: np.ndarray, mean: np.ndarray, variance: np.ndarray, share: float) -> np.ndarray:
    """As stacks of one. Also updates `mean` and `variance`, where these frames are `share` of all that were seen."""
    before = frames - mean
    mean += before.mean(0) * share
    after = frames - mean
    variance += ((before * after).mean(0) - variance) * share
    return (after[:, None] / (np.sqrt(np.maximum(variance, 0)) + 1e-6)).clip(-_MAX_DEVIATIONS, _MAX_DEVIATIONS)


def _copied(tree: Any) -> Any:
    return jax.tree.map(lambda leaf: leaf.copy() if isinstance(leaf, np.ndarray) else leaf, tree)
