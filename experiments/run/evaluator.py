"""When a run evaluates its weights, and which of them were best."""

import logging
import math
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

from jaxcade.experiments.run.config import EVAL_EPSILON, RunSettings, scores_by_evaluation
from jaxcade.experiments.run.diagnosis import ActionLog
from jaxcade.experiments.run.scorer import Scorer
from jaxcade.handlers import Evaluation, Progress
from jaxcade.handlers.loops.base import RECENT_GAMES
from jaxcade.handlers.process.stop_request import StopRequest
from jaxcade.networks.model import Model

_TRAINING_PER_EVALUATION = 20
"""Training gets this many times the evaluations' cost, so those that nobody asked for take at most 5% of a run."""
_SETUP_TICKS = 200
_MIN_CLOSING_TICKS = 500
"""The last evaluation may play as many steps as the run did, and at least this many: a whole game of CartPole."""


class Score(NamedTuple):
    """A `Score` is what the weights of one step scored while they were frozen."""

    step: int
    mean: float
    games: int


class Evaluator:
    """An evaluator decides when to evaluate by steps alone, so that a run repeats.

    A *tick* is one step of all the scorer's environments.

    Args:
        new_scorer: Called when games are first needed. None if the environment cannot be built again.
        period: The steps between evaluations, if they come at fixed steps.
        copies: How many games the scorer plays at once.
        tick_cost: About how many training steps take as long as a tick.
        borrows: Whether the scorer plays in the run's one environment, and so must wait until a game there has ended.
    """

    def __init__(
        self,
        run: RunSettings,
        new_scorer: Callable[[], Scorer] | None,
        period: int | None,
        copies: int,
        tick_cost: int,
        borrows: bool = False,
    ) -> None:
        self._borrows = borrows
        self._period, self._episodes = period, run.given("eval_episodes")
        self._gives_the_scores = scores_by_evaluation(vars(run))
        self._new_scorer, self._copies, self._tick_cost = new_scorer, copies, tick_cost
        self._scorer: Scorer | None = None
        self._scorer_state: dict[str, Any] | None = None
        self.latest: Score | None = None
        self.best: Score | None = None
        self.actions = ActionLog()
        """This log holds the actions of the latest evaluation."""
        self.last_scores: list[float] = []
        self.random_scores: list[float] = []
        """`last_scores` and `random_scores` are from the evaluations at the close of the run."""
        self._lengths: deque[int] = deque(maxlen=RECENT_GAMES)
        self._tried_step = self._retry_step = self._misses = 0
        self._latest_ticks = self._total_ticks = 0

    @property
    def can_evaluate(self) -> bool:
        return self._new_scorer is not None

    def require(self, setting: str) -> None:
        if not self.can_evaluate:
            raise ValueError(
                f"{setting} needs evaluations in environments of their own, and this run has a single one; "
                "give a function that builds it, or another as eval_env"
            )

    def score_at(self, step: int) -> float | None:
        return self.latest.mean if self.latest and self.latest.step == step else None

    def evaluate_if_due(
        self, cnn: Callable[[], Model], progress: Progress, target: float | None, final: bool, stop: StopRequest
    ) -> Evaluation | None:
        """Evaluates the weights if that is due, and returns the evaluation or None.

        `target` is the score to stop at, and `final` says that the run ends here in any case.
        """
        step, recent = progress.step, progress.recent_score
        self._lengths.extend(episode.length for episode in progress.episodes[-RECENT_GAMES:])
        if stop.signal or not self.can_evaluate or self.score_at(step) is not None:
            return None
        if self._borrows and not (final or progress.episodes):
            return None
        evaluation = self._evaluate_on_schedule(cnn, progress, target, stop)
        if final and self.can_evaluate and (evaluation or self._period or recent is not None):
            return self._evaluate_at_close(cnn(), step, stop, evaluation)
        return evaluation

    def _evaluate_on_schedule(
        self, cnn: Callable[[], Model], progress: Progress, target: float | None, stop: StopRequest
    ) -> Evaluation | None:
        step, recent = progress.step, progress.recent_score
        if self._period and step // self._period > self._tried_step // self._period:
            return self._evaluate(cnn(), step, stop)
        is_promising = target is not None and recent is not None and recent >= target
        if is_promising and step >= self._retry_step and not self._gives_the_scores:
            evaluation = self._evaluate(cnn(), step, stop)
            self._put_off_retry(step)
            return evaluation
        if not self._period and recent is not None and (ticks := self._spare_ticks(step)):
            return self._evaluate(cnn(), step, stop, ticks)
        return None

    def _spare_ticks(self, step: int) -> int:
        """Returns the ticks left in the evaluations' share of the run, or 0 until they should cover whole games."""
        spare = step // (_TRAINING_PER_EVALUATION * self._tick_cost) - self._total_ticks - _SETUP_TICKS
        if spare <= 0 or not self._lengths:
            return 0
        expected = max(self._latest_ticks, max(self._lengths) * math.ceil(self._episodes / self._copies))
        return spare if spare >= 2 * expected else 0

    def _put_off_retry(self, step: int) -> None:
        """Schedules the next try at the target score.

        A near miss is soon tried again. Weights that keep missing get no more than the usual share.
        """
        self._misses += 1
        self._retry_step = step + min(self._misses, _TRAINING_PER_EVALUATION) * self._latest_ticks * self._tick_cost

    def _evaluate(self, cnn: Model, step: int, stop: StopRequest, max_ticks: int | None = None) -> Evaluation | None:
        evaluation = self._play(cnn, step, stop, max_ticks)
        if evaluation or not stop.signal:
            self._latest_ticks = self._ticks_of(evaluation) if evaluation else max_ticks or 0
            self._total_ticks += self._latest_ticks + _SETUP_TICKS
            self._tried_step = step
        return evaluation

    def _evaluate_at_close(
        self, cnn: Model, step: int, stop: StopRequest, evaluation: Evaluation | None
    ) -> Evaluation | None:
        """Scores the last weights, unless they have that `evaluation`, and then random play.

        It leaves the schedule and the scorer as they were, so that a resumed run goes on like an unbroken one.
        """
        state, rounds = self._state_of_scorer(), self._episodes if self._borrows else 1
        max_ticks = None if self._period else max(_MIN_CLOSING_TICKS * rounds, step // self._copies)
        if evaluation := evaluation or self._play(cnn, step, stop, max_ticks):
            self.last_scores = evaluation.scores
            most_ticks = max(_MIN_CLOSING_TICKS * rounds, max_ticks or 0, 2 * self._ticks_of(evaluation))
            with suppress(Exception):  # an environment may fail on random actions, which must not fail the run
                self.random_scores = self.scorer().score_random_play(self._episodes, stop, most_ticks).scores
        self.close()
        self._scorer_state = state
        return evaluation

    def _play(self, cnn: Model, step: int, stop: StopRequest, max_ticks: int | None) -> Evaluation | None:
        """Plays an evaluation, and returns None if it outlasts `max_ticks` or a signal comes.

        Only evaluations that nobody asked for have `max_ticks`.
        """
        try:
            self.actions, scorer = ActionLog(), self.scorer()
            record = None if scorer.env.spec.seats else self.actions
            evaluation = scorer.score(cnn, self._episodes, EVAL_EPSILON, stop=stop, record=record, max_ticks=max_ticks)
        except InterruptedError:
            return None
        except Exception as error:
            if max_ticks is None:
                raise
            logging.getLogger(__name__).warning("the weights of step %d could not be evaluated: %r", step, error)
            return None
        self.latest = Score(step, evaluation.mean, len(evaluation.scores))
        return evaluation

    def _ticks_of(self, evaluation: Evaluation) -> int:
        lengths, copies = evaluation.lengths, self._copies
        return sum(max(lengths[start : start + copies]) for start in range(0, len(lengths), copies))

    def scorer(self) -> Scorer:
        if self._scorer is None:
            assert self._new_scorer
            self._scorer = self._new_scorer()
            if self._scorer_state:
                self._scorer.set_state(self._scorer_state)
        return self._scorer

    def close(self) -> None:
        if self._scorer:
            self._scorer.close()
            self._scorer = None

    # State

    def get_state(self) -> dict[str, Any]:
        return {
            "latest": self.latest and tuple(self.latest),
            "best": self.best and tuple(self.best),
            "lengths": list(self._lengths),
            "scorer": self._state_of_scorer(),
            **{name: getattr(self, f"_{name}") for name in _COUNTERS},
        }

    def set_state(self, state: dict[str, Any]) -> None:
        self.latest, self.best = (state[name] and Score(*state[name]) for name in ("latest", "best"))
        self._lengths = deque(state["lengths"], RECENT_GAMES)
        self._scorer_state = state["scorer"]
        if self._scorer and self._scorer_state:
            self._scorer.set_state(self._scorer_state)
        vars(self).update({f"_{name}": state[name] for name in _COUNTERS})

    def _state_of_scorer(self) -> dict[str, Any] | None:
        return self._scorer.get_state() if self._scorer else self._scorer_state


_COUNTERS = ("tried_step", "retry_step", "misses", "latest_ticks", "total_ticks")
