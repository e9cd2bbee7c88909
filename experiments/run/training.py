"""One training run: a loop, and around it logging, evaluation, saving and the reasons to stop."""

import functools
import logging
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from typing import Any, Literal

from jaxcade.envs.checks import BrokenEnvironment
from jaxcade.experiments.run.assembly import Parts
from jaxcade.experiments.run.display import Display
from jaxcade.experiments.run.folder import BEST, EPISODES, METRICS, OLD_BEST, UNTRAINED, WEIGHTS, find_kept, kept_file
from jaxcade.experiments.run.log_rows import EVAL_INFO, INFO, OWN
from jaxcade.experiments.run.logs import Logs
from jaxcade.experiments.run.migrations import upgraded_training
from jaxcade.experiments.run.objects import agree, described, is_unnamed
from jaxcade.experiments.run.payoffs import write_payoffs
from jaxcade.experiments.run.tracking import Tracker
from jaxcade.handlers import Evaluation, Progress, StateFolder, WorkerError
from jaxcade.handlers.process.stop_request import StopRequest
from jaxcade.handlers.scores import means_of
from jaxcade.networks.files.atomic import remove_partial_files, write_atomically
from jaxcade.networks.model import Model

_CURVE_SECONDS = 60
_log = logging.getLogger(__name__)

Reason = Literal["stop_at_score", "steps", "minutes", "callback", "interrupted", "diverged"]


class Training:
    """A `Training` drives one run's loop, and logs, evaluates and saves it.

    `started` is the `time.monotonic()` from which this process's share of the run's seconds counts.
    """

    def __init__(self, parts: Parts, states: StateFolder, started: float) -> None:
        self.run, self.learner, self.loop, self.evaluator = parts
        self.path: Path = states.path.parent
        self.first_settings = self.learner.settings
        """These are the learner's settings from before any callback changed them."""
        self.callback: Callable[[Progress], object] | None = None
        self.reason: Reason | None = None
        """The reason says why the run stopped. Whoever sets it ends the run at the present step."""
        self.error: Exception | None = None
        self.earlier_seconds = 0.0
        """The run had lasted this many seconds when this process took it over."""
        self.own_metrics: dict[str, list[float]] = {}
        """These are the values that a callback has logged since the last line of metrics."""
        self._tracker: Tracker | None = None
        self._states, self._started = states, started
        self._best_file: bytes | None = None
        self._old_best_file: bytes | None = None
        self._logged_step = 0
        self._logged_rows: dict[str, int] | None = None
        self._had_callback = self._stops_unevaluated = False
        self._owes_evaluation = False
        """This says whether the run has reached a limit, and has not got through the evaluation that closes it."""

    def seconds(self) -> float:
        return self.earlier_seconds + time.monotonic() - self._started

    # Limits

    def limits_reached(self, seconds: float) -> list[Reason]:
        run, reached = self.run, list[Reason]()
        if self._reaches_target(self.loop.recent_score) and self._reaches_target(self.present_score):
            reached.append("stop_at_score")
        if run.steps and self.loop.step >= run.steps:
            reached.append("steps")
        if run.minutes and seconds >= run.minutes * 60:
            reached.append("minutes")
        return reached

    def limits_spent(self) -> list[Reason]:
        """Returns the limits that the restored run stopped at."""
        stopped_at_score = self._stops_unevaluated and self._reaches_target(self.loop.recent_score)
        reached = self.limits_reached(self.earlier_seconds)
        return ["stop_at_score", *reached] if stopped_at_score else reached

    @property
    def is_finished(self) -> bool:
        """Returns whether the restored state is already at a limit, with nothing left to do there."""
        return bool(self.limits_spent()) and not self._owes_evaluation

    @property
    def present_score(self) -> float | None:
        """Returns what the present weights scored, or None if they have not been evaluated."""
        return self.evaluator.score_at(self.loop.step)

    def _reaches_target(self, score: float | None) -> bool:
        return self.run.stop_at_score is not None and score is not None and score >= self.run.stop_at_score

    # Training

    def open_folder(self) -> None:
        """Saves a first state if there is none, and puts all other files back to where the state is."""
        if not self._states.has_state():
            self._states.save(**self.stateful_parts())
        at_least = {EPISODES: len(self.loop.recent_scores), METRICS: int(self._logged_step > 0)}  # for an older state
        self._logs = Logs(self.path, self.loop.step, self._logged_rows or at_least)
        self._logged_rows = self._logs.rows
        remove_partial_files(self.path)
        for step, file in find_kept(self.path).items():
            if step > self.loop.step:
                file.unlink()
        if self._old_best_file:
            write_atomically(self.path / OLD_BEST, self._old_best_file)
        if self._best_file:
            write_atomically(self.path / BEST, self._best_file)
        else:
            (self.path / BEST).unlink(missing_ok=True)
        self.learner.save(self.path / WEIGHTS)

    def train(self, stop: StopRequest) -> None:
        """Trains until there is a `reason` to stop."""
        steps = self.loop.run(self.run.steps and self.run.steps - self.loop.step)
        with Display(self.run, self.figure) as display, self.running(stop, display.say), closing(steps):
            for progress in steps:
                shown = progress.step, self.seconds(), self.loop.recent_scores, self.loop.metrics()
                display.show(*shown)
                self.record(progress)
                if self.reason:
                    display.show(*shown, final=True)
                    break

    @contextmanager
    def running(self, stop: StopRequest, say: Callable[[str], None]) -> Iterator[None]:
        """Opens the context for training, which saves what it can after an error.

        Within it, whoever advances the loop gives each result to `record`.
        """
        if self._had_callback and not self.callback:
            _log.warning("%s had a callback, and goes on without one; jaxcade.resume takes it again", self.path)
        self._stop, self._say = stop, say
        self._saved_at = self._drawn_at = self.seconds()
        self._speed_base = self.loop.step, self.seconds()
        self._recorded_step = self.loop.step
        with self._tracking(), closing(self._logs):
            try:
                yield
            except (Exception, SystemExit) as error:
                is_survived = isinstance(error, BrokenEnvironment) and self.loop.outlives_a_broken_step
                if is_survived or isinstance(error, WorkerError):  # all that this process holds is whole
                    self.save(final=True)
                else:
                    self.save_weights_only()
                raise

    @contextmanager
    def _tracking(self) -> Iterator[None]:
        if not self.run.track:
            yield
            return
        settings = {
            name: described(value) for name, value in (self.run.values() | self.first_settings.values()).items()
        }
        given = {name: value for name, value in settings.items() if value not in (None, [])}
        with closing(Tracker(self.run.track, self.path, given)) as self._tracker:
            yield

    def record(self, progress: Progress) -> None:
        """Does all that is due after a step, and sets `reason` if it was the last."""
        now = self.seconds()
        self._logs.add_episodes(progress.episodes, now)
        self._keep_weights_if_due()
        self._owes_evaluation = bool(self.limits_reached(now))
        try:
            if self.callback:
                self.callback(progress)
            evaluation = self._evaluate(progress, final=bool(self.reason or self.limits_reached(now)))
        except FloatingPointError:
            raise
        except (Exception, SystemExit):  # the step itself is whole, so a slip in a callback need not cost the run
            self.save(final=True)
            raise
        self.reason = next(iter(self.limits_reached(now)), self.reason)
        self._settle(evaluation)

    def conclude(self, stop: StopRequest) -> None:
        """Makes up for the evaluation that a restored run did not get through at its limit."""
        with self.running(stop, functools.partial(print, file=sys.stderr)):
            self._settle(self._evaluate(Progress(self.loop.step, [], self.loop.recent_score), final=True))

    def _settle(self, evaluation: Evaluation | None) -> None:
        self._owes_evaluation &= bool(self._stop.signal) and self.evaluator.can_evaluate and self.present_score is None
        if self._owes_evaluation or (self._stop.signal and not self.reason):
            self.reason = "interrupted"
        self._log_and_save(evaluation)

    def interrupt(self) -> None:
        """Ends the run between two steps."""
        self.reason = "interrupted"
        self._log_and_save(None)

    def _log_and_save(self, evaluation: Evaluation | None) -> None:
        step, period, final = self.loop.step, self.run.log_every, bool(self.reason)
        is_due = step != self._logged_step and (final or step // period > self._logged_step // period)
        if evaluation or (is_due and not self._owes_evaluation):  # the last line waits for its score
            self._log_metrics(evaluation)
        if final or self.seconds() - self._saved_at >= self.run.save_seconds:
            self.save(final)

    def present_metrics(self) -> dict[str, Any]:
        """Returns the line of metrics that the log would get now."""
        step, scores, now = self.loop.step, self.loop.recent_scores, self.seconds()
        metrics = self.learner.metrics() | self.loop.metrics()
        metrics["score"] = fmean(scores) if scores else None
        steps, seconds = step - self._speed_base[0], now - self._speed_base[1]
        metrics["steps_per_second"] = round(steps / seconds, 1) if steps else None
        metrics |= {f"{INFO}{name}": mean for name, mean in means_of(self.loop.recent_infos).items()}
        metrics |= {f"{OWN}{name}": fmean(values) for name, values in self.own_metrics.items()}
        return {"step": step, "seconds": round(now, 2), **metrics}

    def _log_metrics(self, evaluation: Evaluation | None) -> None:
        metrics = self.present_metrics()
        if evaluation:
            metrics["eval_score"] = evaluation.mean
            metrics |= {f"{EVAL_INFO}{name}": mean for name, mean in evaluation.info_means.items()}
        self._logs.add_metrics(metrics)
        if self._tracker:
            self._tracker.add(metrics)
        self._logged_step, self._speed_base, self.own_metrics = self.loop.step, (self.loop.step, self.seconds()), {}
        self._claim_folder()

    def _evaluate(self, progress: Progress, final: bool) -> Evaluation | None:
        evaluator, began = self.evaluator, self.seconds()
        evaluation = evaluator.evaluate_if_due(self._settled_cnn, progress, self.run.stop_at_score, final, self._stop)
        if not evaluation:
            return None
        self._say(f"step {progress.step:,}  evaluation {evaluation}")
        self._speed_base = self._speed_base[0], self._speed_base[1] + self.seconds() - began
        if not self.loop.scores_its_games:
            self._logs.add_episodes(self.loop.adopt(evaluation).episodes, began)
        if not evaluator.best or evaluation.mean >= evaluator.best.mean or self.run.keeps_its_latest:
            with _unless_in_use():
                self.learner.save(self.path / BEST)
                evaluator.best, self._best_file = evaluator.latest, (self.path / BEST).read_bytes()
        return evaluation

    def _settled_cnn(self) -> Model:
        self.learner.finish_updates()
        return getattr(self.learner, "result", None) or self.learner.cnn

    # Files

    def save(self, final: bool) -> None:
        """Saves the weights, the curve and the state. The state comes last: once it is there, so is all else."""
        self.learner.finish_updates()
        self._claim_folder()
        with _unless_in_use():
            self.learner.save(self.path / WEIGHTS)
            if hasattr(self.learner, "payoff_table"):
                write_payoffs(self.path, self.learner.payoff_table())
            if final and not self.evaluator.best:  # a stand-in with no score, which resuming removes
                self.learner.save(self.path / BEST)
        if final or self.seconds() - self._drawn_at >= _CURVE_SECONDS:
            with _unless_in_use():
                self._draw()
        self._logs.sync()
        self._states.save(**self.stateful_parts())
        self._saved_at = self.seconds()

    def _keep_weights_if_due(self) -> None:
        before, step, period = self._recorded_step, self.loop.step, self.run.keep_every
        self._recorded_step = step
        if period and step // period > before // period:
            self.learner.finish_updates()
            (file := kept_file(self.path, step)).parent.mkdir(exist_ok=True)
            self.learner.save(file)

    def save_weights_only(self) -> None:
        """Saves the weights and the curve after a step that is half done, whose state is of no use."""
        with suppress(FloatingPointError, OSError):
            self.learner.save(self.path / WEIGHTS)
            self._draw()
        with suppress(OSError):
            self._claim_folder()

    def _claim_folder(self) -> None:
        """Marks the folder as taken once the run has learned something or has stopped in order.

        Until then, a mended command may take its place.
        """
        marker = self.path / UNTRAINED
        with suppress(FloatingPointError):  # which only an update can have caused
            if not (marker.exists() and (self.reason or self.learner.metrics().get("updates", self.loop.step))):
                return
        marker.unlink()

    def _draw(self) -> None:
        from jaxcade.experiments.run.curve import draw_curve  # matplotlib would hold up the first step

        self._drawn_at = self.seconds()
        draw_curve(self.path, self._title(), self.loop.scores_its_games)

    def figure(self) -> Any:
        """Returns the learning curve as it is now."""
        from jaxcade.experiments.run.curve import curve_figure

        return curve_figure(self.path, self._title(), self.loop.scores_its_games)

    def _title(self) -> str:
        spec = self.loop.env.spec
        protocol = replace(spec, id=spec.id or (spec.name if is_unnamed(self.run.env) else self.run.env)).protocol
        return f"{self.run.algorithm} on {protocol}"

    # State

    def stateful_parts(self) -> dict[str, Any]:
        return {"training": self, "learner": self.learner, "loop": self.loop}

    def get_state(self) -> dict[str, Any]:
        first, present = self.first_settings.values(), self.learner.settings.values()
        changed = {name: each for name, each in present.items() if not (each is first[name] or each == first[name])}
        return {
            "settings": self.fixed_settings(),
            "changed_settings": {name: described(each) for name, each in changed.items()},
            "had_callback": self.callback is not None,
            "owes_evaluation": self._owes_evaluation,
            "seconds": self.seconds(),
            "logged_step": self._logged_step,
            "logged_rows": self._logged_rows,
            "evaluator": self.evaluator.get_state(),
            "best_file": self._best_file,
            "unscored_file": None,
            "stops_unevaluated": False,
        }

    def upgrade_state(self, state: dict[str, Any], version: int) -> dict[str, Any]:
        return upgraded_training(state, version, self.run.env, self.run.eval_every, self.run.given("eval_episodes"))

    def set_state(self, state: dict[str, Any]) -> None:
        stored = state["settings"]
        for name, value in self.fixed_settings().items():
            if not agree(saved := stored.get(name, value), value):
                raise ValueError(
                    f"the run in {self.path} has {name} = {saved}, and its config now says {value}. "
                    "Change that back, or start a new run from its weights with --load."
                )
        self.earlier_seconds, self._logged_step = state["seconds"], state["logged_step"]
        self._best_file, self._logged_rows = state["best_file"], state["logged_rows"]
        self._owes_evaluation, self._old_best_file = state["owes_evaluation"], state["unscored_file"]
        self._stops_unevaluated = state["stops_unevaluated"]
        self.evaluator.set_state(state["evaluator"])
        self._had_callback = state["had_callback"]
        self._change_settings(state["changed_settings"])

    def _change_settings(self, changes: dict[str, object]) -> None:
        """Changes the learner's settings as a callback did before the save."""
        for name in [name for name in changes if is_unnamed(changes[name])]:
            _log.warning("a callback had set %s to %s, and must do so again", name, changes.pop(name))
        if changes:
            self.learner.settings = self.learner.settings.replace(**changes)

    def fixed_settings(self) -> dict[str, object]:
        settings = self.run.values() | self.first_settings.values()
        return {name: described(value) for name, value in settings.items() if name not in _FREE_SETTINGS}


@contextmanager
def _unless_in_use() -> Iterator[None]:
    """Turns a PermissionError into a warning.

    Windows cannot replace a file that a viewer holds open, and that must not cost a run its state.
    """
    try:
        yield
    except PermissionError as error:
        _log.warning("%s could not be replaced, and is out of date: %s", error.filename, error.strerror)


_FREE_SETTINGS = (
    "steps",
    "minutes",
    "stop_at_score",
    "save_seconds",
    "log_every",
    "keep_every",
    "track",
    "share_programs",
    "chunk_steps",
    "env_processes",
    "workers",
    "address",
    "out",
    "player",
    "dataset",
    "load",
    "opponent",
    "eval_opponent",
    "env",
)
"""A saved state does not depend on these settings.

The last seven may be paths, which move; the loop checks its own game and data.
"""
