"""What all training loops share: the step count, the recent scores, and how they report progress."""

import math
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Generator
from dataclasses import replace
from statistics import fmean
from typing import Any, NamedTuple, Self

import numpy as np

from jaxcade.envs.base import Environment, Step

RECENT_GAMES = 20


class Episode(NamedTuple):
    step: int
    """This is the loop's step count when the episode ended."""
    score: float
    """The score is the raw points of the whole game."""
    length: int


class Progress(NamedTuple):
    step: int
    """The step counts the decisions so far, summed over environments."""
    episodes: list[Episode]
    """These are the games that have just ended."""
    recent_score: float | None
    """This is the mean score of the last 20 games, or None until there are 20."""


class Tally(NamedTuple):
    """A tally holds the points and the steps so far of each environment's game."""

    scores: np.ndarray
    lengths: np.ndarray

    @classmethod
    def blank(cls, num_envs: int) -> Self:
        return cls(np.zeros(num_envs), np.zeros(num_envs, int))

    def add(self, step: Step, env: Environment, count: int) -> list[Episode]:
        """Adds a step, and returns the games that it has ended. `count` is the loop's step count, with this step."""
        scores, lengths = self
        scores += step.reward * step.valid
        lengths += step.valid
        if not len(ended := step.ended.nonzero()[0]):
            return []
        final = env.final_scores(scores)
        episodes = [Episode(count, float(final[i]), int(lengths[i])) for i in ended]
        scores[ended], lengths[ended] = 0, 0
        return episodes


class Loop(ABC):
    outlives_a_broken_step = False
    """This says whether the loop's state is still worth saving after a `BrokenEnvironment`."""
    scores_its_games = True
    """This says whether the loop's own games give its scores.

    If not, its scores are those that it is given to `adopt`. Play against oneself would only average zero.
    """

    def __init__(self, env: Environment) -> None:
        self.env = env
        self.step = 0
        self.recent_scores: deque[float] = deque(maxlen=RECENT_GAMES)
        self.recent_infos: deque[dict[str, float]] = deque(maxlen=RECENT_GAMES)
        """These are the numbers in the last `info` of each recent game."""

    @property
    def recent_score(self) -> float | None:
        """Returns the mean score of the last 20 games, or None until there are 20."""
        return fmean(self.recent_scores) if len(self.recent_scores) == RECENT_GAMES else None

    @abstractmethod
    def run(self, steps: int | None = None) -> Generator[Progress, None, None]:
        """Trains for `steps` more steps, or for ever."""

    def metrics(self) -> dict[str, float | None]:
        """Returns the loop's own figures for a log."""
        return {}

    def adopt(self, evaluation: Any) -> Progress:
        """Counts an evaluation's games as this loop's."""
        self.recent_scores.extend(evaluation.scores)
        games = zip(evaluation.scores, evaluation.lengths, strict=True)
        return Progress(self.step, [Episode(self.step, score, length) for score, length in games], self.recent_score)

    def close(self) -> None:  # noqa: B027
        """Lets go of any other processes that wait on the loop."""

    def get_state(self) -> dict[str, Any]:
        recent = {"recent_scores": list(self.recent_scores), "recent_infos": list(self.recent_infos)}
        return {"plays": self._plays(), "step": self.step, **recent, **self.env.spec.statistics}

    def upgrade_state(self, state: dict[str, Any], version: int) -> dict[str, Any]:
        """Returns a state of an earlier format version in the present one."""
        return {"recent_infos": ()} | state

    def set_state(self, state: dict[str, Any]) -> None:
        if state["plays"] != self._plays():
            raise ValueError(f"this state is from a loop on {_spell(state['plays'])}, not on {_spell(self._plays())}")
        self.step = state["step"]
        self.recent_scores = deque(state["recent_scores"], RECENT_GAMES)
        self.recent_infos = deque(state["recent_infos"], RECENT_GAMES)
        statistics: Any = {name: state.get(name) for name in ("normalization", "wrapper_statistics")}
        self.env.take_statistics(replace(self.env.spec, **statistics))

    def _end(self, steps: int | None) -> float:
        return math.inf if steps is None else self.step + steps

    def _progress(self, episodes: list[Episode]) -> Progress:
        episodes = episodes if self.scores_its_games else []
        if seats := self.env.spec.seats:  # the rows of one game end together, and its score is their mean
            games = (episodes[first : first + seats.count] for first in range(0, len(episodes), seats.count))
            episodes = [game[0]._replace(score=fmean(each.score for each in game)) for game in games]
        self.recent_scores.extend(episode.score for episode in episodes)
        return Progress(self.step, episodes, self.recent_score)

    def _plays(self) -> tuple[int, str]:
        return self.env.num_envs, self.env.spec.id


def check_suits(env: Environment, learner: object) -> None:
    if env.spec.seats and not getattr(learner, "plays_seats", False):
        raise ValueError(
            f"{env.spec.id or 'this'} is a game of several agents, and {type(learner).__name__} is for one. "
            "Use ippo, or give the other seats away with --opponent random (in Python, opponent=)"
        )
    if env.wants_values and not getattr(learner, "has_values", False):
        raise ValueError(f"levels cannot be ranked by the errors of {type(learner).__name__} here; rank by outcomes")


def _spell(plays: tuple[int, str]) -> str:
    return f"{plays[0]} x {plays[1] or 'an environment'}"
