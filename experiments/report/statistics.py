"""Intervals over seeds, by the stratified bootstrap of Agarwal and others (2021)."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.stats import trim_mean

_RESAMPLES = 2_000
_BOUNDS = 2.5, 97.5


class Estimate(NamedTuple):
    """Each is a number, or a curve."""

    value: np.ndarray
    interval: np.ndarray | None
    """The 95% interval's low and high. One seed gives none."""


def mean_of(seeds: np.ndarray) -> Estimate:
    """Over the first axis."""
    count = len(seeds)
    shares = np.random.default_rng(0).multinomial(count, np.full(count, 1 / count), _RESAMPLES) / count
    return Estimate(seeds.mean(0), np.percentile(shares @ seeds, _BOUNDS, axis=0) if count > 1 else None)


def interquartile_mean(games: Sequence[Sequence[float]]) -> Estimate:
    """The mean of the middle half of all runs. Seeds are drawn again within each game."""
    rng = np.random.default_rng(0)
    redrawn = np.hstack([rng.choice(seeds, (_RESAMPLES, len(seeds))) for seeds in games])
    interval = np.percentile(trim_mean(redrawn, 0.25, axis=1), _BOUNDS) if min(map(len, games)) > 1 else None
    return Estimate(trim_mean(np.concatenate(games), 0.25), interval)
