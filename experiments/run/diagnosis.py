"""Tells a user whose run has not learned what can be seen of the cause, and what to try next."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean, variance
from typing import Any

import numpy as np

from jaxcade.handlers import Rollout
from jaxcade.handlers.scores import spell_score
from jaxcade.networks.types import Array

_FEWEST_ACTIONS = 20
_MOST_OTHER_ACTIONS = 0.01
"""Play counts as constant if at most this share of its actions differ, as an evaluation makes a few random moves."""
_SAME_NUMBER = 0.02
_DIVERGED_LOSS = 10_000
"""A loss above this has diverged, for returns of up to a few dozen, as scaled or clipped rewards give."""
_FEWEST_GAMES = 2


class ActionLog:
    """An `ActionLog` notes the actions of an evaluation, to which it is passed as `record`."""

    def __init__(self) -> None:
        self._actions: list[Array] = []

    def __call__(self, step: Rollout) -> None:
        self._actions.append(step.action[step.valid])

    @property
    def is_constant(self) -> bool:
        """Returns whether nearly all the actions were the same index, or the same vector."""
        if sum(map(len, self._actions)) < _FEWEST_ACTIONS:
            return False
        actions = np.concatenate(self._actions)
        differs = np.abs(actions - np.median(actions, 0)).reshape(len(actions), -1).max(1) > _SAME_NUMBER
        return bool(differs.mean() <= _MOST_OTHER_ACTIONS)


@dataclass(frozen=True, kw_only=True)
class Findings:
    """The findings are what a run has seen by its end."""

    algorithm: str
    settings: Any
    has_vector_actions: bool
    training_scores: Sequence[float]
    scores: Sequence[float] = ()
    """These scores are from the last weights' evaluation, if they had one."""
    random_scores: Sequence[float] = ()
    always_one_action: bool = False
    has_seen_reward: bool = True
    loss: float | None = None

    @property
    def comparison(self) -> tuple[Sequence[float], Sequence[float], str]:
        """Returns the last scores, those to beat, and a name for the latter.

        Without an evaluation, training games stand in.
        """
        if self.scores and self.random_scores:
            return self.scores, self.random_scores, "random play"
        count = min(len(self.training_scores) // 2, 20)
        return (
            self.training_scores[len(self.training_scores) - count :],
            self.training_scores[:count],
            "its first games",
        )

    @property
    def has_diverged(self) -> bool:
        is_bounded = any(getattr(self.settings, name, False) for name in ("scale_rewards", "clip_rewards"))
        size = 1 if is_bounded else max([1, *map(abs, self.training_scores)])
        return abs(self.loss or 0) > _DIVERGED_LOSS * size**2


def diagnosis(findings: Findings, longer_run: str) -> Iterator[str]:
    """Yields the sentences for a summary. `longer_run` is the command that trains on."""
    scores, baseline, name = findings.comparison
    if findings.random_scores:
        yield f"Random play scores {spell_score(fmean(findings.random_scores))}."
    has_failed = min(len(scores), len(baseline)) >= _FEWEST_GAMES and not is_clearly_above(scores, baseline)
    if has_failed:
        means = f"{spell_score(fmean(scores))} against {spell_score(fmean(baseline))}"
        yield f"This run has not learned yet: its end is not clearly better than {name} ({means})."
    causes = list(_causes(findings, has_failed))
    yield from causes
    if has_failed and not causes:
        yield f"It may only need more steps: {longer_run}"
        yield f"If the score stays flat, try the learner {_other_learner(findings)}."


def is_clearly_above(scores: Sequence[float], baseline: Sequence[float]) -> bool:
    """Returns whether the scores' mean is above the baseline's by more than two standard errors."""
    error = sum(variance(each) / len(each) for each in (scores, baseline)) ** 0.5
    return fmean(scores) - fmean(baseline) > 2 * error


def _causes(findings: Findings, has_failed: bool) -> Iterator[str]:
    settings, scores = findings.settings, findings.training_scores
    if findings.has_diverged:
        rate = getattr(settings, "learning_rate", None)
        lower = f"--learning-rate {rate / 10:g}" if isinstance(rate, float) else "a lower --learning-rate"
        yield f"Its values have diverged: the loss is {findings.loss:.3g}. Try {lower}, or a lower --discount."
    elif not findings.has_seen_reward:
        yield f"It has never seen a reward. Check that the environment pays one, and then try {_to_explore(findings)}."
    elif has_failed and len(set(scores)) == 1:
        yield (
            f"Every training game scored {spell_score(scores[0])}, so it has never found anything better. "
            f"Try {_to_explore(findings)}."
        )
    elif findings.always_one_action:
        yield (
            "It takes the same action at every step, whatever it sees. Unless that is the best play, check that the "
            f"observation tells the states apart, and then try more steps or the learner {_other_learner(findings)}."
        )


def _to_explore(findings: Findings) -> str:
    options = []
    if "hold_steps" in findings.settings.values():
        fading_steps = getattr(findings.settings, "hold_fading_steps", 0)
        later = f" --hold-fading-steps {10 * fading_steps}" * bool(fading_steps)
        options.append(f"--hold-steps {max(4 * findings.settings.hold_steps, 32)}{later}")
    if not findings.has_vector_actions and findings.algorithm != "novelty":
        options.append("the learner novelty")
    return ", or ".join([*options, "a reward for progress toward the goal"])


def _other_learner(findings: Findings) -> str:
    return "ppo" if findings.algorithm != "ppo" else "sac" if findings.has_vector_actions else "dqn"
