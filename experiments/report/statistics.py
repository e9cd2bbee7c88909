"""Intervals over seeds, by the stratified bootstrap of Agarwal and others (2021): seeds are redrawn in each game."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.stats import trim_mean

_RESAMPLES = 2_000
_BOUNDS = 2.5, 97.5

Games = Sequence[Sequence[float]]
"""`Games` holds, for each game, the score of each seed."""


class Estimate(NamedTuple):
    """An estimate is a value and its interval, for either a single number or a whole curve."""

    value: np.ndarray
    interval: np.ndarray | None
    """The interval holds the low and the high end of the 95% interval. It is None if a game has only one seed."""


def mean_of(seeds: np.ndarray) -> Estimate:
    """Returns the mean over the first axis, which is that of the seeds, with its interval."""
    return _estimate(seeds.mean(0), _redrawn_shares(np.random.default_rng(0), len(seeds)) @ seeds, [seeds])


def interquartile_mean(games: Games) -> Estimate:
    """Returns the mean of the middle half of all runs, with its interval."""
    rng = np.random.default_rng(0)
    redrawn = np.hstack([rng.choice(seeds, (_RESAMPLES, len(seeds))) for seeds in games])
    return _estimate(trim_mean(np.concatenate(games), 0.25), trim_mean(redrawn, 0.25, axis=1), games)


def performance_profile(games: Games, thresholds: np.ndarray) -> Estimate:
    """Returns the share of a game's runs that score above each threshold, as a mean over the games."""
    rng, above = np.random.default_rng(0), [np.greater.outer(seeds, thresholds) for seeds in games]
    redrawn = sum(_redrawn_shares(rng, len(each)) @ each for each in above) / len(games)
    return _estimate(np.mean([each.mean(0) for each in above], axis=0), redrawn, games)


def probability_of_improvement(games: Games, rivals: Games) -> Estimate:
    """Returns the chance that a run beats a rival's in a game drawn at random. A tie counts as half."""
    rng = np.random.default_rng(0)
    wins = [(1 + np.sign(np.subtract.outer(ours, theirs))) / 2 for ours, theirs in zip(games, rivals, strict=True)]
    redrawn = [((_redrawn_shares(rng, len(each)) @ each) * _redrawn_shares(rng, len(each.T))).sum(1) for each in wins]
    return _estimate(np.mean([each.mean() for each in wins]), np.mean(redrawn, axis=0), [*games, *rivals])


def _redrawn_shares(rng: np.random.Generator, seeds: int) -> np.ndarray:
    return rng.multinomial(seeds, np.full(seeds, 1 / seeds), _RESAMPLES) / seeds


def _estimate(value: np.ndarray, redrawn: np.ndarray | float, games: Sequence) -> Estimate:
    return Estimate(value, np.percentile(redrawn, _BOUNDS, axis=0) if min(map(len, games)) > 1 else None)
