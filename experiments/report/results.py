"""What run folders say. No class that a config names is imported."""

import logging
import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from jaxcade.envs.atari.games import find_game
from jaxcade.envs.ids import is_atari
from jaxcade.experiments.report.references import human_normalised
from jaxcade.experiments.run.config import read_config, scores_by_evaluation
from jaxcade.experiments.run.folder import CONFIG, EPISODES, METRICS
from jaxcade.experiments.run.log_rows import EVAL_INFO, INFO, OWN, read_metrics
from jaxcade.experiments.run.logged_scores import Scores, curve_of, read_scores
from jaxcade.handlers.loops.base import RECENT_GAMES

MAX_RUNS = 2_000
TRAINING, EVALUATION = "Training score", "Evaluation score"
_INCIDENTAL = {
    "env",
    "seed",
    "out",
    "log_every",
    "save_seconds",
    "keep_every",
    "track",
    "share_programs",
    "address",
    "player",
}
"""Runs that differ only in these settings count as one method."""


@dataclass(frozen=True)
class Result:
    path: Path
    env: str
    seed: Any
    settings: dict[str, Any]
    scores: Scores
    by_evaluation: bool = False
    """This says whether the run's final score is that of its last evaluation."""

    @classmethod
    def read(cls, path: Path) -> "Result":
        config = read_config(path / CONFIG)
        env = str(config.get("env", ""))
        with suppress(OSError, ValueError):  # a ROM may be gone
            env = find_game(env).id if is_atari(env) else env
        settings = {name: value for name, value in config.items() if name not in _INCIDENTAL}
        algorithm = str(config.get("algorithm", "dqn"))
        settings["algorithm"] = algorithm if ":" in algorithm else algorithm.lower()
        return cls(path, env, config.get("seed", 0), settings, read_scores(path, check=True))

    def repeats(self, other: "Result") -> bool:
        """Returns whether two results are one run, as a folder and its backup are, even if one has gone further."""
        if (self.env, self.seed, self.settings) != (other.env, other.seed, other.settings):
            return False
        count = min(len(self.scores.games), len(other.scores.games), RECENT_GAMES)
        return all(map(np.array_equal, self._opening(count), other._opening(count)))

    def _opening(self, count: int) -> list[np.ndarray]:
        """Returns the steps and scores of the run's first games, and of any evaluations among them."""
        games, evaluations = self.scores.games[:count, ::2], self.scores.evaluations[:, ::2]
        return [games, evaluations[evaluations[:, 0] <= games[:, 0].max(initial=0)]]

    @cached_property
    def training_curve(self) -> np.ndarray:
        """Returns the running mean of the training scores, which is empty if the logged games are evaluations."""
        return self.scores.recent_means()[: 0 if scores_by_evaluation(self.settings) else None]

    @property
    def training_score(self) -> float | None:
        return float(self.training_curve[-1, 2]) if len(self.training_curve) else None

    @property
    def evaluation_score(self) -> float | None:
        """Returns the evaluation score of the last weights, if they have one.

        A run with no training games has no other score, so there the latest evaluation counts.
        """
        if not len(evaluations := self.scores.evaluations):
            return None
        is_final = evaluations[-1, 0] == self.scores.reached[0] or scores_by_evaluation(self.settings)
        return float(evaluations[-1, 2]) if is_final else None

    @property
    def final(self) -> float | None:
        """Returns the score by which the run is compared with others."""
        return self.evaluation_score if self.by_evaluation else self.training_score

    @property
    def final_kind(self) -> str:
        return EVALUATION if self.by_evaluation else TRAINING

    @property
    def normalised(self) -> float | None:
        return None if self.final is None else human_normalised(self.env, self.final)

    @cached_property
    def own_curves(self) -> dict[str, np.ndarray]:
        """Returns each metric that a callback has logged, by name, as rows of (step, seconds, value)."""
        rows = read_metrics(self.path / METRICS)
        names = {name for row in rows for name in row if name.startswith(OWN)}
        return {name.removeprefix(OWN): curve for name in names if len(curve := curve_of(rows, name))}

    @cached_property
    def final_info(self) -> dict[str, float]:
        """Returns the means of the numbers in the last `info` of the games behind the final score."""
        prefix, last = EVAL_INFO if self.by_evaluation else INFO, [{}, *read_metrics(self.path / METRICS)][-1]
        return {name.removeprefix(prefix): value for name, value in last.items() if name.startswith(prefix)}


def read_results(runs: Iterable[Path]) -> list[Result]:
    """Reads the runs' results, all with one kind of final score.

    That is the evaluation score if each run that has a score ends in an evaluation, or else the training score.
    """
    results = _without_copies([Result.read(path) for path in runs])
    by_evaluation = all(each.evaluation_score is not None for each in results if len(each.scores.games))
    return [replace(each, by_evaluation=by_evaluation) for each in results]


def _without_copies(results: list[Result]) -> list[Result]:
    """Returns the results without duplicates, keeping for each run the folder that has gone furthest."""
    kept: list[Result] = []
    for result in sorted(results, key=lambda each: -each.scores.reached[0]):
        if original := next((each for each in kept if each.repeats(result)), None):
            logging.getLogger(__name__).warning("%s is the same run as %s, and counts once", result.path, original.path)
        else:
            kept.append(result)
    paths = {each.path for each in kept}
    return [each for each in results if each.path in paths]


def find_runs(sources: Iterable[str | os.PathLike]) -> list[Path]:
    """Returns the run folders in `sources`. A folder of runs, such as a sweep's, stands for them all, at any depth."""
    runs: dict[Path, Path] = {}
    for source in sources:
        path = Path(os.path.expanduser(source))
        found = sorted(_runs_in(path))
        if not found:
            raise FileNotFoundError(f"{path} is neither a run folder nor a folder of them: there is no {CONFIG}")
        runs |= {each.resolve(): each for each in found}
    if len(runs) > MAX_RUNS:
        raise ValueError(f"a report takes up to {MAX_RUNS:,} runs, not {len(runs):,}")
    return list(runs.values())


def _runs_in(top: Path) -> Iterator[Path]:
    """Yields the run folders in and under `top`.

    Other programs have a config of the same name, so a folder deep down must also have a run's log.
    """
    visited = set[Path]()
    for name, folders, files in os.walk(top, followlinks=True):
        path = Path(name)
        is_run = CONFIG in files and (EPISODES in files or top in (path, path.parent))
        if is_run or path.resolve() in visited:
            folders.clear()
        visited.add(path.resolve())
        if is_run:
            yield path
