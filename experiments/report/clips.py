"""A short film of a run's best weights."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np

from jaxcade.experiments.run.config import EVAL_EPSILON
from jaxcade.experiments.run.scorer import Scorer, trained_on
from jaxcade.experiments.viewing.video import encoded, zoomed
from jaxcade.networks.files.loading import open_weights
from jaxcade.networks.files.locating import find_weights

_STEPS = 225


# Gymnasium draws with pygame, which would complain at length of a server's missing screen and sound.
@mock.patch.dict(os.environ, SDL_VIDEODRIVER="dummy", SDL_AUDIODRIVER="dummy")
def film_clip(run: Path, trusted_envs: frozenset[str]) -> bytes:
    """Returns a GIF of the run's best weights at play.

    An environment that imports a user's module is built only if it is among `trusted_envs`.
    """
    weights = find_weights(str(run))
    cnn = open_weights(weights)
    named = (cnn.environment or {}).get("id")
    scorer = Scorer(cnn, named if named in trusted_envs else trained_on(weights, cnn), 1, seed=0, render=True)
    pictures: list[np.ndarray] = []

    def film(picture: np.ndarray, _: Any) -> None:
        pictures.append(zoomed(picture))
        if len(pictures) == _STEPS:
            raise InterruptedError

    with scorer.env, suppress(InterruptedError):
        while True:
            scorer.score(cnn, 1, EVAL_EPSILON, film)
    return encoded(pictures, ".gif")
