"""One training run: a loop, and around it logging, evaluation, saving and the reasons to stop."""

import math
from statistics import fmean
from typing import Any

from experiments import process
from experiments.config import EVAL_EPSILON, RunSettings
from experiments.curve import draw_curve
from experiments.display import Display
from experiments.run_folder import BEST, WEIGHTS, RunFolder
from experiments.scoring import Scorer
from handlers import HostLoop, Progress


class Training:
    def __init__(
        self, run: RunSettings, learner: Any, loop: HostLoop, scorer: Scorer | None, folder: RunFolder
    ) -> None:
        self._run, self._learner, self._loop, self._scorer, self._folder = run, learner, loop, scorer, folder
        self._display = Display(run)
        self._best_score = -math.inf
        self._logged = (0, process.seconds())
        """The step and the time of the last line of metrics."""
        self._saved_at = process.seconds()

    def train(self, stop: process.StopRequest) -> str:
        """Returns why it stopped. Whatever happens, the folder is left with weights that can be played."""
        with self._display:
            self._learner.save(self._folder.path / WEIGHTS)
            try:
                for progress in self._loop.run():
                    reason = "interrupted" if stop.signal else self._reason_to_stop(progress)
                    self._record(progress, final=bool(reason), interrupted=bool(stop.signal))
                    if reason:
                        break
            finally:
                self._save()
        if not (self._folder.path / BEST).exists():  # too short a run to compare weights
            self._learner.save(self._folder.path / BEST)
        return reason

    def _reason_to_stop(self, progress: Progress) -> str:
        run, score = self._run, progress.recent_score
        if run.stop_at_score is not None and score is not None and score >= run.stop_at_score:
            return f"reached a score of {run.stop_at_score:g}"
        if run.steps and progress.step >= run.steps:
            return "reached the step limit"
        if run.minutes and process.seconds() >= run.minutes * 60:
            return "reached the time limit"
        return ""

    def _record(self, progress: Progress, final: bool, interrupted: bool) -> None:
        def is_due(period: int | None) -> bool:
            return period is not None and (final or progress.step // period > self._logged[0] // period)

        now = process.seconds()
        for episode in progress.episodes:
            self._folder.log_episode(episode.step, now, episode.score, episode.length)
        self._display.show(progress.step, now, self._loop.recent_scores, final=final)
        evaluating = is_due(self._run.eval_every) and not interrupted
        if evaluating or is_due(self._run.log_every):
            self._log(progress, evaluating)
        if now - self._saved_at >= self._run.save_seconds:
            self._learner.finish_updates()
            self._save()

    def _log(self, progress: Progress, evaluating: bool) -> None:
        metrics, scores, now = self._learner.metrics(), self._loop.recent_scores, process.seconds()
        metrics["score"] = fmean(scores) if scores else None
        metrics["steps_per_second"] = round((progress.step - self._logged[0]) / (now - self._logged[1]), 1)
        merit = None if self._scorer else progress.recent_score
        if self._scorer and evaluating:
            evaluation = self._scorer.score(self._learner.cnn, self._run.eval_episodes, EVAL_EPSILON)
            merit = metrics["eval_score"] = evaluation.mean
            self._display.say(f"step {progress.step:,}  evaluation {evaluation}")
        self._folder.log_metrics({"step": progress.step, "seconds": round(now, 2), **metrics})
        self._logged = progress.step, process.seconds()
        if merit is not None and merit >= self._best_score:
            self._best_score = merit
            self._learner.save(self._folder.path / BEST)

    def _save(self) -> None:
        self._learner.save(self._folder.path / WEIGHTS)
        draw_curve(self._folder.path, f"{self._run.algorithm} on {self._loop.env.spec.protocol}")
        self._saved_at = process.seconds()
