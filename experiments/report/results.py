"""What run folders say, and which of them are seeds of one experiment. No class that a config names is imported."""

import os
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from jaxcade.envs.games import find_game
from jaxcade.envs.registry import is_atari
from jaxcade.experiments.run.config import read_config
from jaxcade.experiments.run.folder import CONFIG, METRICS
from jaxcade.experiments.run.log_rows import EVAL_INFO, INFO, read_metrics
from jaxcade.experiments.run.logged_scores import Scores, read_scores
from jaxcade.handlers.loop import RECENT_GAMES

MAX_RUNS = 2_000
_INCIDENTAL = {"env", "seed", "out", "log_every", "save_seconds", "address", "player"}
"""Runs that differ only in these are one method."""


@dataclass(frozen=True)
class Result:
    path: Path
    env: str
    seed: Any
    settings: dict[str, Any]
    scores: Scores
    by_evaluation: bool = False
    """Whether its final score is its last evaluation's."""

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

    @property
    def ends_evaluated(self) -> bool:
        return bool(len(self.scores.evaluations)) and self.scores.evaluations[-1, 0] == self.scores.reached[0]

    @cached_property
    def final(self) -> tuple[float, str] | None:
        """The last score, never the best, and where it comes from."""
        if self.by_evaluation and self.ends_evaluated:
            return self.scores.evaluations[-1, 2], "last evaluation"
        if count := min(len(self.scores.games), RECENT_GAMES):
            kind = "evaluation" if self.settings.get("dataset") else "training"
            return self.scores.recent_means()[-1, 2], f"last {count} {kind} games"
        return None

    @cached_property
    def final_info(self) -> dict[str, float]:
        """The means of the numbers in the last `info` of the games behind the final score."""
        prefix, last = EVAL_INFO if self.by_evaluation else INFO, [{}, *read_metrics(self.path / METRICS)][-1]
        return {name.removeprefix(prefix): value for name, value in last.items() if name.startswith(prefix)}


class Group(NamedTuple):
    """The seeds of one method in one environment."""

    label: str
    results: list[Result]


def read_results(runs: Iterable[Path]) -> list[Result]:
    """All with one kind of final score: evaluations if each run that has a score ends in one, or else games."""
    results = [Result.read(path) for path in runs]
    by_evaluation = all(each.ends_evaluated for each in results if len(each.scores.games))
    return [replace(each, by_evaluation=by_evaluation) for each in results]


def find_runs(sources: Iterable[str | os.PathLike]) -> list[Path]:
    """A folder of runs, such as a sweep's, stands for them all."""
    runs: dict[Path, Path] = {}
    for source in sources:
        path = Path(os.path.expanduser(source))
        found = [path] if (path / CONFIG).is_file() else sorted(each.parent for each in path.glob(f"*/{CONFIG}"))
        if not found:
            raise FileNotFoundError(f"{path} is neither a run folder nor a folder of them: there is no {CONFIG}")
        runs |= {each.resolve(): each for each in found}
    if len(runs) > MAX_RUNS:
        raise ValueError(f"a report takes up to {MAX_RUNS:,} runs, not {len(runs):,}")
    return list(runs.values())


def grouped(results: Sequence[Result]) -> dict[str, list[Group]]:
    """By environment. A label is the algorithm, and the settings in which its runs differ in some environment."""
    seeds: dict[tuple[str, str], list[Result]] = defaultdict(list)
    rivals: dict[tuple[str, str], list[Result]] = defaultdict(list)
    for result in results:
        seeds[result.env, repr(sorted(result.settings.items()))].append(result)
        rivals[result.env, result.settings["algorithm"]].append(result)
    telling: dict[str, set[str]] = defaultdict(set)
    for (_, algorithm), each in rivals.items():
        names = differing(each)
        # Another preset changes dozens of settings, and its name says them all.
        presets = {one.settings.get("preset") for one in each}
        by_preset = [[one for one in each if one.settings.get("preset") == preset] for preset in presets]
        telling[algorithm] |= {"preset"}.intersection(names).union(*map(differing, by_preset))
    groups: dict[str, list[Group]] = defaultdict(list)
    for (env, _), each in sorted(seeds.items()):
        settings = each[0].settings
        facts = [f"{name} {spelled(settings.get(name))}" for name in sorted(telling[settings["algorithm"]])]
        groups[env].append(Group(", ".join([settings["algorithm"], *facts]), each))
    return {env: sorted(each, key=lambda group: group.label) for env, each in groups.items()}


def differing(results: Sequence[Result]) -> list[str]:
    names = {name for result in results for name in result.settings}
    return sorted(name for name in names if len({repr(result.settings.get(name)) for result in results}) > 1)


def spelled(value: Any) -> str:
    if isinstance(value, list):
        return " ".join(map(str, value))
    return "not set" if value is None else str(value).lower() if isinstance(value, bool) else str(value)
