"""`jaxcade.tune`: the command of that name, from Python."""

import os
import signal
import sys
from contextlib import closing
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

import tomli_w

from jaxcade.experiments.commands.flags import typed
from jaxcade.experiments.run.config import config_files, read_configs, requested_settings, setting_name
from jaxcade.experiments.run.folder import CONFIG, new_folder
from jaxcade.experiments.run.objects import is_unnamed, recorded
from jaxcade.experiments.sweep.job import OUTPUT, Job
from jaxcade.experiments.sweep.runner import run_all, runner_for
from jaxcade.experiments.tune.page import write_page
from jaxcade.experiments.tune.settings import MAX_TRIALS, TuneSettings
from jaxcade.experiments.tune.space import Space
from jaxcade.experiments.tune.trials import Outcome, Trials, final_score, job_for
from jaxcade.handlers.process import locks
from jaxcade.handlers.process.stop_request import StopRequest
from jaxcade.handlers.scores import spell_score
from jaxcade.networks.files.atomic import write_atomically

BEST, REPORT, FINAL = "best.toml", "report.html", "final"


class Search(NamedTuple):
    """A `Search` is the result of `tune`. Its scores are from fresh seeds, which no trial has used."""

    path: Path
    settings: dict[str, Any]
    """These are the winner's values of the settings that were searched."""
    scores: list[float]
    default_scores: list[float]

    @property
    def config(self) -> Path:
        """Returns the file that `--config` takes."""
        return self.path / BEST

    @property
    def score(self) -> float:
        return fmean(self.scores)

    @property
    def default_score(self) -> float:
        return fmean(self.default_scores)

    def __str__(self) -> str:
        ours, usual = (
            spell_score(fmean(each)) + f" (by seed: {', '.join(map(spell_score, each))})" * (len(each) > 1)
            for each in (self.scores, self.default_scores)
        )
        verdict = f"On fresh seeds, the winner scores {ours}, and the defaults score {usual}."
        if self.score <= self.default_score:
            return f"{verdict} The search has found nothing better than the defaults."
        return verdict + " The seeds overlap, so the gain may be chance." * (
            min(self.scores) <= max(self.default_scores)
        )


def tune(algorithm: str | type | None = None, env: object = None, *, config: Any = None, **settings: Any) -> Search:
    """Searches for a learner's best settings, and scores the winner again on fresh seeds beside the defaults.

    Each trial is a process of its own, so a class or a function of yours must be in a module that can be imported.
    Calling it again with the same `out` goes on with the search.

    Args:
        config: A TOML file of settings, or several, as for `train`.
        settings: The flags of `jaxcade tune`: `trials`, `steps`, `out`, `ranges`, and any of `train`, which stay fixed.
    """
    files = config_files(config)
    with StopRequest() as stop:
        found = search(settings | {"algorithm": algorithm, "env": env}, read_configs(files), files, stop)
    if stop.signal:
        signal.raise_signal(stop.signal)
    if not found:
        raise InterruptedError("the search was stopped; call tune again to go on")
    return found


def search(given: dict[str, Any], in_config: dict[str, Any], files: Any, stop: StopRequest) -> Search | None:
    """Does the work of `tune`. It returns None if a signal stops it."""
    own = {name: given.pop(name) for name in TuneSettings.declared() if name in given}
    own = {name: os.fspath(each) if isinstance(each, os.PathLike) else each for name, each in own.items()}
    options = TuneSettings(**typed({name: each for name, each in own.items() if each is not None}, TuneSettings))
    fixed = _fixed_settings(given, in_config, ", ".join(map(str, files)))
    seed, out, address = fixed.pop("seed", 0), fixed.pop("out", None), fixed.pop("address", None)
    space = Space(fixed, Path(options.ranges).expanduser() if options.ranges else None)
    folder = Path(out).expanduser() if out else new_folder(f"tune-{fixed['algorithm']}-{Path(fixed['env']).name}")
    if (folder / CONFIG).exists():
        raise FileExistsError(f"{folder} holds a run; choose another --out")
    folder.mkdir(parents=True, exist_ok=True)
    most_jobs = max(options.trials, 2 * options.final_seeds)
    with (
        locks.acquire(folder / ".lock", f"another search is running in {folder}"),
        closing(runner_for(most_jobs, options.cores_per_run, address)) as runner,
    ):
        print(f"Searching {', '.join(space.axes)}, in {folder}", file=sys.stderr)
        trials = Trials(folder, space, seed, options.prune)
        trials.run(options.trials, runner, stop)
        if stop.signal:
            return None
        if (winner := trials.outcomes()[0]).score is None:
            raise ValueError(f"no trial has a score; each has its {OUTPUT} in {folder}")
        write_atomically(folder / BEST, tomli_w.dumps(space.fixed | winner.settings).encode())
        seeds = range(seed + MAX_TRIALS, seed + MAX_TRIALS + options.final_seeds)
        tuned, defaults = _final_jobs(folder, space, winner, seeds)
        print("Training the winner and the defaults on fresh seeds", file=sys.stderr)
        for job, failure in run_all([each for each in tuned + defaults if not each.is_finished], runner, stop):
            if failure and not stop.signal:
                raise ValueError(f"{job.folder.name} failed on a fresh seed: {failure} See {job.folder / OUTPUT}")
        if stop.signal:
            return None
        found = Search(folder, winner.settings, *(list(map(_score_of, each)) for each in (tuned, defaults)))
        write_page(folder / REPORT, str(found), trials, space, {"tuned": tuned, "defaults": defaults})
    return found


def _score_of(job: Job) -> float:
    if (score := final_score(job)) is None:
        raise ValueError(f"{job.folder.name} ended no game on a fresh seed, and so has no score; give more --steps")
    return score


def _fixed_settings(given: dict[str, Any], in_config: dict[str, Any], source: str) -> dict[str, Any]:
    """Returns the settings that all trials share, checked and in the form that a config file has."""
    if not (given.get("env") or in_config.get("env")):
        raise ValueError("name an algorithm and an environment, as in `jaxcade tune ppo gym:CartPole-v1 --steps 50000`")
    run, changes = requested_settings(given, in_config, source)
    named = {setting_name(name) for name in given if given[name] is not None} | in_config.keys() | {"algorithm"}
    fixed = {name: recorded(value) for name, value in (run.values() | changes).items() if name in named}
    if not run.steps:
        raise ValueError("give each trial's length, as --steps N")
    if unsuited := [name for name in ("minutes", "stop_at_score", "seeds") if name in fixed]:
        raise ValueError(f"{unsuited[0]} is not for a search, whose trials each have one seed and the same steps")
    if unnamed := [name for name, value in fixed.items() if is_unnamed(value)]:
        raise ValueError(f"each trial is a process of its own, so {unnamed[0]} must be in a module that it can import")
    return fixed


def _final_jobs(folder: Path, space: Space, winner: Outcome, seeds: range) -> list[list[Job]]:
    rivals = {f"trial-{winner.number:04}": winner.settings, "defaults": {}}
    return [
        [job_for(folder / FINAL / f"{name}-seed-{seed}", space.fixed | settings, seed) for seed in seeds]
        for name, settings in rivals.items()
    ]
