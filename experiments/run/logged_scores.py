"""A run's scores, read back from its logs."""

import json
import math
from pathlib import Path
from typing import NamedTuple

import numpy as np

from jaxcade.experiments.run.folder import EPISODES, METRICS
from jaxcade.experiments.run.logs import parse_game, rows_up_to
from jaxcade.handlers.loop import RECENT_GAMES


class Scores(NamedTuple):
    """Each array's rows are (step, seconds, score)."""

    games: np.ndarray
    evaluations: np.ndarray
    reached: tuple[float, float]
    """The last step and second that were logged."""

    def recent_means(self) -> np.ndarray:
        """The mean of the last 20 games, at each step at which some ended."""
        totals = np.concatenate([[0], self.games[:, 2].cumsum()])
        ends = 1 + np.flatnonzero(np.diff(self.games[:, 0], append=np.inf))
        starts = np.maximum(ends - RECENT_GAMES, 0)
        return np.column_stack([self.games[ends - 1, :2], (totals[ends] - totals[starts]) / (ends - starts)])


def read_scores(run: Path) -> Scores:
    """The run may be going on."""
    games = [row for _, row in rows_up_to(run / EPISODES, math.inf, parse_game)]
    metrics = [row for _, row in rows_up_to(run / METRICS, math.inf, json.loads)]
    reached = max(((row["step"], float(row["seconds"])) for row in games[-1:] + metrics[-1:]), default=(0, 0))
    return Scores(_array(games, "score"), _array(metrics, "eval_score"), reached)


def _array(rows: list[dict], name: str) -> np.ndarray:
    scored = [row for row in rows if isinstance(row.get(name), int | float)]
    return np.array([[row["step"], row["seconds"], row[name]] for row in scored], float).reshape(-1, 3)
