"""Turns a game of several agents into a game for one, by giving all other seats to a fixed player."""

from dataclasses import replace
from typing import Any

import jax
import numpy as np

from jaxcade.envs.base import Environment, Step, checked_actions
from jaxcade.envs.multi.players import Seated
from jaxcade.envs.multi.seated import SeatedEnvironment
from jaxcade.envs.spec import Observation
from jaxcade.seats import is_acting, without_world
from jaxcade.trees import select_rows


class Versus(Environment):
    """This environment gives one seat to the learner, and all the others to a fixed opponent.

    A step lasts from one of the learner's decisions to its next. The learner moves on one seat after each game. A game
    that ends before the learner's first turn is passed over.
    """

    _draws, _ending = False, None

    def __init__(self, games: SeatedEnvironment, opponent: Any) -> None:
        assert games.spec.seats
        self._games, self._opponent, self._count = games, Seated(opponent), games.spec.seats.count
        self.num_envs = games.num_envs // self._count
        self.spec, self.time_limit = replace(games.spec, seats=None), games.time_limit
        games.show_world(self._opponent.knows_world)
        self._blank = self._opponent.prepare(games.spec, games.num_envs)
        self._seats = np.arange(self.num_envs) % self._count

    def start_games(self) -> Observation:
        self._seen, self._memory, self._owed = self._games.reset(), self._blank, np.zeros(self.num_envs, np.float32)
        self._actions = np.array([self.spec.blank_action()] * self.num_envs)
        while (waiting := self._waiting()).any():
            self._owe(self._move(waiting), waiting)
        return self._ours(self._seen)

    def send(self, actions: np.ndarray) -> None:
        self._actions = checked_actions(self, actions)

    def receive(self) -> Step:
        result = self._move(np.ones(self.num_envs, bool))
        self._scores = self._moves_scores
        reward, self._owed = result.reward + self._owed, np.zeros_like(self._owed)
        while (waiting := self._waiting()).any():
            step, goes_on = self._move(waiting), waiting & ~result.ended
            self._scores = np.where(goes_on, self._moves_scores, self._scores)
            self._owe(step, result.ended)
            reward, result = reward + step.reward * goes_on, select_rows(goes_on, step, result)
        return result._replace(observation=self._ours(self._seen), reward=reward, valid=np.ones_like(result.valid))

    def final_scores(self, totals: np.ndarray) -> np.ndarray:
        return np.where(np.isnan(self._scores), totals, self._scores)

    def _owe(self, step: Step, is_new: np.ndarray) -> None:
        """Saves what a new game pays before the learner's first turn, so that it goes to that turn."""
        self._owed = (self._owed + step.reward * is_new) * ~step.ended

    def _move(self, games: np.ndarray) -> Step:
        actions, self._memory = self._opponent.act(self._memory, self._seen, games.repeat(self._count))
        actions = np.array(actions, self._actions.dtype)
        actions[self._rows] = self._actions
        step = self._games.step_only(games, actions)
        ours, self._seen = Step(*map(self._ours, step)), step.observation
        self._ending = self._games.render_ending() if self._draws and ours.ended[0] else self._ending
        self._moves_scores = self._games.final_scores(np.full(self._games.num_envs, np.nan))[self._rows]
        self._seats = (self._seats + ours.ended) % self._count
        return ours

    def _waiting(self) -> np.ndarray:
        return ~is_acting(self._seen)[self._rows]

    @property
    def _rows(self) -> np.ndarray:
        return np.arange(self.num_envs) * self._count + self._seats

    def _ours(self, field: Any) -> Any:
        return jax.tree.map(lambda part: part[self._rows], without_world(field) if isinstance(field, dict) else field)

    def reseed(self, branch: int) -> None:
        self._games.reseed(branch)

    def render(self) -> np.ndarray:
        self._draws = True
        return self._games.render()

    def render_ending(self) -> np.ndarray | None:
        return self._ending

    def close(self) -> None:
        self._games.close()
