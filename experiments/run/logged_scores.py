"""A run's scores, read back from its logs."""

import json
import logging
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np

from jaxcade.experiments.run.folder import EPISODES, METRICS
from jaxcade.experiments.run.log_rows import COLUMNS, Row, read_games, read_metrics
from jaxcade.handlers.loops.base import RECENT_GAMES

_STRETCHES, _STRETCH_BYTES = 500, 2_048


class Scores(NamedTuple):
    """`Scores` holds a run's games and evaluations, as arrays whose rows are (step, seconds, score)."""

    games: np.ndarray
    evaluations: np.ndarray
    reached: tuple[float, float]
    """This pair is the last step and second that were logged."""

    def recent_means(self) -> np.ndarray:
        """Returns the mean score of the last 20 games, at each step at which some ended."""
        totals = np.concatenate([[0], self.games[:, 2].cumsum()])
        ends = 1 + np.flatnonzero(np.diff(self.games[:, 0], append=np.inf))
        starts = np.maximum(ends - RECENT_GAMES, 0)
        return np.column_stack([self.games[ends - 1, :2], (totals[ends] - totals[starts]) / (ends - starts)])


def read_scores(run: Path, check: bool = False) -> Scores:
    """Reads the scores of a run, which may still be going on. With `check`, a warning says if games are missing."""
    metrics, games = read_metrics(run / METRICS), read_games(run / EPISODES)  # the games are written first
    if check and metrics and not _agree(games, metrics[-1]):
        message = "%s does not end in the games that %s averages; if rows were lost, its scores are off"
        logging.getLogger(__name__).warning(message, run / EPISODES, METRICS)
    reached = max(((row["step"], float(row["seconds"])) for row in games[-1:] + metrics[-1:]), default=(0, 0))
    return Scores(curve_of(games, "score"), curve_of(metrics, "eval_score"), reached)


def sample_scores(run: Path) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Returns games, their recent means, and evaluations, for a curve of logs that a run is writing.

    Of a long log it reads only stretches that are evenly spread, so that the cost does not grow with the run.
    """
    size = (run / EPISODES).stat().st_size if (run / EPISODES).exists() else 0
    if size <= _STRETCHES * _STRETCH_BYTES:
        games = curve_of(read_games(run / EPISODES), "score")
        means = Scores(games, games[:0], (0, 0)).recent_means()
    else:
        with (run / EPISODES).open("rb") as file:
            starts = np.linspace(0, size - _STRETCH_BYTES, _STRETCHES, dtype=int).tolist()
            stretches = [each for start in starts if len(each := _games_at(file, start))]
        games = np.concatenate(stretches)
        means = np.array([[*each[-1, :2], each[:, 2].mean()] for each in stretches])
    return games, means, _evaluations(run / METRICS)


def _games_at(file: BinaryIO, start: int) -> np.ndarray:
    """Returns the last 20 whole rows in the stretch of the log that begins at byte `start`."""
    file.seek(start)
    rows = []
    for line in file.read(_STRETCH_BYTES).split(b"\n")[1:-1][-RECENT_GAMES:]:
        with suppress(ValueError):
            rows.append(dict(zip(COLUMNS, map(float, line.split(b",")[: len(COLUMNS)]), strict=True)))
    return curve_of(rows, "score")


def _evaluations(path: Path) -> np.ndarray:
    rows = []
    with suppress(FileNotFoundError), path.open("rb") as file:
        for line in file:
            if b'"eval_score"' in line:  # the others need not be parsed
                with suppress(ValueError):
                    rows.append(json.loads(line))
    return curve_of(rows, "eval_score")


def _agree(games: list[Row], metrics: Row) -> bool:
    if not isinstance(metrics.get("score"), int | float):
        return True
    recent = [game["score"] for game in games if game["step"] <= metrics["step"]][-RECENT_GAMES:]
    return bool(recent) and bool(np.isclose(np.mean(recent), metrics["score"], atol=1e-6))


def curve_of(rows: list[dict], name: str) -> np.ndarray:
    """Returns rows of (step, seconds, value), from the rows of a log that have a number of this name."""
    scored = [row for row in rows if isinstance(row.get(name), int | float)]
    return np.array([[row["step"], row["seconds"], row[name]] for row in scored], float).reshape(-1, 3)
