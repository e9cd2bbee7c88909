"""A search's trials: an Optuna study in a file, and a run folder for each of them."""

import sys
import time
import warnings
from pathlib import Path
from typing import Any, NamedTuple

from jaxcade.envs.names import import_extra
from jaxcade.experiments.report.results import Result
from jaxcade.experiments.run.config import MAX_SEED
from jaxcade.experiments.run.folder import METRICS
from jaxcade.experiments.run.log_rows import read_metrics
from jaxcade.experiments.sweep.job import OUTPUT, Job
from jaxcade.experiments.sweep.runner import Runner
from jaxcade.experiments.tune.space import Space
from jaxcade.handlers.process.stop_request import StopRequest
from jaxcade.handlers.scores import spell_score

optuna = import_extra("optuna", "tune")
State = optuna.trial.TrialState

STUDY, TRIALS = "study.db", "trials"
STAGES = 10
"""A trial is compared with the others after each of this many equal parts of its steps."""
_FIRST_PRUNED_STAGE, _UNPRUNED_TRIALS, _RANDOM_TRIALS = 3, 4, 8
_FAILURES_TO_GIVE_UP = 4
_LOOKING_SECONDS = 0.5


class Outcome(NamedTuple):
    number: int
    state: str
    score: float | None
    settings: dict[str, Any]


def job_for(folder: Path, settings: dict[str, Any], seed: int) -> Job:
    """Returns a run that logs often enough to be pruned, ends in an evaluation, and shares its compiled programs."""
    steps, has_games = settings["steps"], not settings.get("dataset")
    usual = {"log_every": max(1, steps // (2 * STAGES)), "eval_every": steps if has_games else max(1, steps // STAGES)}
    settings = usual | {"share_programs": True} | settings | {"seed": seed % (MAX_SEED + 1)}
    return Job(folder.absolute(), settings, Path.cwd())


def final_score(job: Job) -> float | None:
    result = Result.read(job.folder)
    return result.training_score if result.evaluation_score is None else result.evaluation_score


class Trials:
    def __init__(self, folder: Path, space: Space, seed: int, prunes: bool) -> None:
        self._folder, self._space, self._seed = folder, space, seed
        optuna.logging.set_verbosity(optuna.logging.WARNING)
        pruner = (
            optuna.pruners.MedianPruner(_UNPRUNED_TRIALS, _FIRST_PRUNED_STAGE) if prunes else optuna.pruners.NopPruner()
        )
        address = import_extra("sqlalchemy", "tune").URL.create("sqlite", database=str(folder.absolute() / STUDY))
        self._study = optuna.create_study(
            storage=address.render_as_string(),
            pruner=pruner,
            study_name="jaxcade",
            direction="maximize",
            load_if_exists=True,
        )
        self._running: dict[Path, Any] = {}
        self._pruned: set[Path] = set()
        self._hold_to_the_first_search()

    def _hold_to_the_first_search(self) -> None:
        """Refuses other settings than those of the earlier trials, whose scores would not compare."""
        asked = {
            name: repr(value) for name, value in (self._space.fixed | self._space.axes | {"seed": self._seed}).items()
        }
        known = self._study.user_attrs.get("asked", asked)
        other = sorted(name for name in known | asked if known.get(name) != asked.get(name))
        if other and self._study.get_trials(states=[State.COMPLETE, State.RUNNING]):
            raise ValueError(f"{self._folder} holds a search with another {other[0]}; choose another --out")
        self._study.set_user_attr("asked", asked)

    def run(self, count: int, runner: Runner, stop: StopRequest) -> None:
        """Runs trials until there are `count`, first taking up those that were cut off."""
        unfinished = [each._trial_id for each in self._study.get_trials(states=[State.RUNNING])]
        trials = self._study.trials
        if all(each.state == State.FAIL for each in trials):  # their cause may have been mended
            count += len(trials)
        due, failures, looked_at = max(0, count - len(trials)), 0, 0.0
        while (unfinished or due or runner.running) and not stop.signal:
            while (unfinished or due) and runner.has_room:
                due -= not unfinished
                self._start(optuna.Trial(self._study, unfinished.pop(0)) if unfinished else self._study.ask(), runner)
            if time.monotonic() > looked_at + _LOOKING_SECONDS:
                looked_at = time.monotonic()
                self._prune(runner)
            for job, failure in runner.endings():
                if stop.signal and failure:  # the signal has reached it too
                    continue
                failures += not self._conclude(job, failure, count)
                if failures >= _FAILURES_TO_GIVE_UP and not self._study.get_trials(states=[State.COMPLETE]):
                    raise ValueError(f"the first trials have all failed: {failure} See {job.folder / OUTPUT}")

    def _start(self, trial: Any, runner: Runner) -> None:
        seed = self._seed + trial.number
        # A sampler of its own, as one that began again after a kill would repeat its first draws.
        with warnings.catch_warnings(action="ignore"):
            sampler = optuna.samplers.TPESampler(n_startup_trials=_RANDOM_TRIALS, seed=seed % 2**32, constant_liar=True)
        self._study.sampler = sampler
        trial.set_user_attr("settings", settings := self._space.draw(trial))
        job = job_for(self._folder / TRIALS / f"{trial.number:04}", self._space.fixed | settings, seed)
        self._running[job.folder] = trial
        job.prepare()
        runner.start(job)

    def _prune(self, runner: Runner) -> None:
        for job in runner.running:
            is_open = job.folder not in self._pruned and 0 < self._report(job) < STAGES - 1
            if is_open and self._running[job.folder].should_prune():
                self._pruned.add(job.folder)
                runner.cancel(job)

    def _report(self, job: Job) -> int:
        """Tells the study a trial's scores so far, and returns the last stage that has one."""
        rows = [row for row in read_metrics(job.folder / METRICS) if row.get("score") is not None]
        scores = {int(row["step"] * STAGES // job.settings["steps"]): row["score"] for row in reversed(rows)}
        trial = self._running[job.folder]
        known = trial.user_attrs.get("stage", 0)
        for stage in sorted(stage for stage in scores if stage > known):
            trial.set_user_attr("stage", stage)
            trial.report(scores[stage], stage)
        return max(scores, default=0)

    def _conclude(self, job: Job, failure: str, count: int) -> bool:
        """Records how a trial ended, and returns whether it had a result."""
        self._report(job)
        trial, score = self._running.pop(job.folder), None if failure else final_score(job)
        state = State.COMPLETE if score is not None else State.PRUNED if job.folder in self._pruned else State.FAIL
        self._study.tell(trial, score, state)
        said = "pruned" if state == State.PRUNED else f"failed: {failure or 'no game has ended'}"
        tried = ", ".join(f"{name} {value}" for name, value in trial.user_attrs["settings"].items())
        ending = said if score is None else f"scored {spell_score(score)}"
        print(f"[{trial.number + 1}/{count}] {tried}: {ending}", file=sys.stderr)
        return state != State.FAIL

    def outcomes(self) -> list[Outcome]:
        """Returns the trials, from the best on. Only those that ran to their end have a score."""
        found = [
            Outcome(
                each.number,
                each.state.name.lower(),
                each.value if each.state == State.COMPLETE else None,
                each.user_attrs.get("settings", {}),
            )
            for each in self._study.trials
        ]
        return sorted(found, key=lambda each: (each.score is None, -(each.score or 0)))

    def importances(self) -> dict[str, float]:
        """Returns how much each setting tells the best trials from the others, or nothing if too few have differed."""
        if len({each.score for each in self.outcomes()} - {None}) < 3:
            return {}
        with warnings.catch_warnings(action="ignore"):
            return optuna.importance.get_param_importances(self._study)
