"""One training run: a loop, and around it logging, evaluation, saving and the reasons to stop."""

import math
import time
from contextlib import closing, suppress
from pathlib import Path
from statistics import fmean
from typing import Any

from jaxcade.experiments.run.assembly import Parts
from jaxcade.experiments.run.config import EVAL_EPSILON
from jaxcade.experiments.run.display import Display
from jaxcade.experiments.run.folder import BEST, WEIGHTS
from jaxcade.experiments.run.logs import Logs
from jaxcade.handlers import Evaluation, OfflineLoop, Progress, StateFolder, WorkerError
from jaxcade.handlers.process.stop_request import StopRequest
from jaxcade.networks.files.atomic import remove_partial_files, write_atomically

_CURVE_SECONDS = 60


class Training:
    """`started` is the `time.monotonic()` from which this process's share of the run's seconds counts."""

    def __init__(self, parts: Parts, states: StateFolder, started: float) -> None:
        self.run, self.learner, self.loop, self._scorer = parts
        self.path: Path = states.path.parent
        self._states, self._started = states, started
        self.earlier_seconds = 0.0
        """The run's time when this process took it over."""
        self._best_score = -math.inf
        self._best_file: bytes | None = None
        self._logged_step = self._evaluated_step = 0

    def seconds(self) -> float:
        return self.earlier_seconds + time.monotonic() - self._started

    def limits_reached(self, seconds: float) -> dict[str, str]:
        """For each such setting, the reason to stop."""
        run, score, reached = self.run, self.loop.recent_score, {}
        if run.stop_at_score is not None and score is not None and score >= run.stop_at_score:
            reached["stop_at_score"] = f"reached a score of {run.stop_at_score:g}"
        if run.steps and self.loop.step >= run.steps:
            reached["steps"] = "reached the step limit"
        if run.minutes and seconds >= run.minutes * 60:
            reached["minutes"] = "reached the time limit"
        return reached

    @property
    def is_finished(self) -> bool:
        """Whether the restored state is already at a limit."""
        return bool(self.limits_reached(self.earlier_seconds))

    def open_folder(self) -> None:
        """Saves a first state if there is none, and puts all other files back to where the state is."""
        if not self._states.has_state():
            self._states.save(**self.stateful_parts())
        self._logs = Logs(self.path, self.loop.step)
        remove_partial_files(self.path)
        if self._best_file:
            write_atomically(self.path / BEST, self._best_file)
        else:
            (self.path / BEST).unlink(missing_ok=True)
        self.learner.save(self.path / WEIGHTS)

    def train(self, stop: StopRequest) -> str:
        """Returns why it stopped."""
        self._stop = stop
        self._saved_at = self._drawn_at = self.seconds()
        self._speed_base = self.loop.step, self.seconds()
        steps = self.loop.run(self.run.steps and self.run.steps - self.loop.step)
        with closing(self._logs), Display(self.run) as self._display, closing(steps):
            try:
                for progress in steps:
                    reason = next(iter(self.limits_reached(self.seconds()).values()), "")
                    reason = reason or ("interrupted" if stop.signal else "")
                    self._record(progress, final=bool(reason))
                    if reason:
                        break
            except WorkerError:  # all that this process holds is whole
                self.save(final=True)
                raise
            except Exception:
                # The step is half done, so its state is of no use. Its weights are.
                with suppress(FloatingPointError, OSError):
                    self.learner.save(self.path / WEIGHTS)
                    self._draw()
                raise
        return reason

    def _record(self, progress: Progress, final: bool) -> None:
        def is_due(period: int | None, last_step: int) -> bool:
            if period is None or progress.step == last_step:
                return False
            return final or progress.step // period > last_step // period

        now = self.seconds()
        self._log_games(progress, now)
        self._display.show(progress.step, now, self.loop.recent_scores, self.loop.metrics(), final=final)
        evaluating = is_due(self.run.eval_every, self._evaluated_step) and not self._stop.signal
        if evaluating or is_due(self.run.log_every, self._logged_step):
            self._log(progress, evaluating)
        if final or now - self._saved_at >= self.run.save_seconds:
            self.save(final)

    def _log_games(self, progress: Progress, now: float) -> None:
        for episode in progress.episodes:
            self._logs.add_episode(episode.step, now, episode.score, episode.length)

    def _log(self, progress: Progress, evaluating: bool) -> None:
        metrics, scores, now = self.learner.metrics() | self.loop.metrics(), self.loop.recent_scores, self.seconds()
        metrics["score"] = fmean(scores) if scores else None
        metrics["steps_per_second"] = round((progress.step - self._speed_base[0]) / (now - self._speed_base[1]), 1)
        merit = None if self._scorer else progress.recent_score
        if evaluating and (evaluation := self._evaluate()):
            merit = metrics["eval_score"] = evaluation.mean
            self._evaluated_step = progress.step
            self._display.say(f"step {progress.step:,}  evaluation {evaluation}")
            if isinstance(self.loop, OfflineLoop):
                self._log_games(self.loop.adopt(evaluation), now)
        self._logs.add_metrics({"step": progress.step, "seconds": round(now, 2), **metrics})
        self._logged_step, self._speed_base = progress.step, (progress.step, self.seconds())
        if merit is not None and merit >= self._best_score:
            self.learner.save(self.path / BEST)
            self._best_score, self._best_file = merit, (self.path / BEST).read_bytes()

    def _evaluate(self) -> Evaluation | None:
        """None after a signal: a scheduler that sends one will not wait for whole games."""
        if not self._scorer:
            return None
        try:
            return self._scorer.score(self.learner.cnn, self.run.eval_episodes, EVAL_EPSILON, stop=self._stop)
        except InterruptedError:
            return None

    def save(self, final: bool) -> None:
        """The state comes last: once it is there, so is all else."""
        self.learner.finish_updates()
        self.learner.save(self.path / WEIGHTS)
        if final and self._best_score == -math.inf:  # too short a run to compare weights
            self.learner.save(self.path / BEST)
        if final or self.seconds() - self._drawn_at >= _CURVE_SECONDS:
            self._draw()
        self._logs.sync()
        self._states.save(**self.stateful_parts())
        self._saved_at = self.seconds()

    def _draw(self) -> None:
        from jaxcade.experiments.run.curve import draw_curve  # matplotlib would hold up the first step

        self._drawn_at = self.seconds()
        draw_curve(self.path, f"{self.run.algorithm} on {self.loop.env.spec.protocol}")

    # State

    def stateful_parts(self) -> dict[str, Any]:
        scorer = {"scorer": self._scorer} if self._scorer else {}
        return {"training": self, "learner": self.learner, "loop": self.loop, **scorer}

    def get_state(self) -> dict[str, Any]:
        return {
            "settings": self._fixed_settings(),
            "seconds": self.seconds(),
            "logged_step": self._logged_step,
            "evaluated_step": self._evaluated_step,
            "best_score": self._best_score,
            "best_file": self._best_file,
        }

    def set_state(self, state: dict[str, Any]) -> None:
        for name, value in self._fixed_settings().items():
            if (saved := state["settings"].get(name, value)) != value:
                raise ValueError(
                    f"the run in {self.path} has {name} = {saved}, and its config now says {value}. "
                    "Change that back, or start a new run from its weights with --load."
                )
        self.earlier_seconds = state["seconds"]
        self._logged_step, self._evaluated_step = state["logged_step"], state["evaluated_step"]
        self._best_score, self._best_file = state["best_score"], state["best_file"]

    def _fixed_settings(self) -> dict[str, Any]:
        settings = self.run.values() | self.learner.settings.values()
        return {name: value for name, value in settings.items() if name not in _FREE_SETTINGS}


_FREE_SETTINGS = (
    "steps",
    "minutes",
    "stop_at_score",
    "save_seconds",
    "log_every",
    "chunk_steps",
    "workers",
    "address",
    "out",
    "player",
    "dataset",
    "load",
    "env",
)
"""A state does not depend on them. The last five may be paths, which move; the loop checks its own game and data."""
