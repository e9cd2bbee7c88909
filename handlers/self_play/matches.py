"""Scores in games of several agents."""

from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from jaxcade.envs.multi.players import Seated
from jaxcade.envs.spec import EnvSpec, Observation
from jaxcade.handlers.evaluation import Evaluation, play_games
from jaxcade.handlers.rollout import Player, Rollout
from jaxcade.networks.types import Tree
from jaxcade.trees import select_rows


class _Match:
    """A match seats our player against an opponent, and moves it on by one seat with each game.

    With no opponent our player has all seats.
    """

    def __init__(self, player: Player, opponent: Player | None, seats: int, first_seat: int) -> None:
        self.players = [Seated(each) for each in (player, opponent) if each is not None]
        self._seats, self._games = seats, first_seat

    def prepare(self, spec: EnvSpec, num_envs: int) -> Tree:
        games, seats = np.divmod(np.arange(num_envs), self._seats)
        is_ours = (seats == (games + self._games) % self._seats) | (len(self.players) == 1)
        self._rows, self._games = (is_ours, ~is_ours)[: len(self.players)], self._games + num_envs // self._seats
        return [each.prepare(spec, num_envs) for each in self.players]

    def act(self, memory: Tree, observation: Observation, first: np.ndarray) -> tuple[np.ndarray, Tree]:
        sides = zip(self.players, memory, self._rows, strict=True)
        actions, memory = zip(*(each.act(own, observation, rows) for each, own, rows in sides), strict=True)
        return select_rows(self._rows[0], *jax.device_get((actions[0], actions[-1]))), memory


def play_matches(
    env: Any,
    player: Player,
    opponent: Player | None = None,
    games: int = 100,
    *,
    first_seat: int = 0,
    film: Callable[[np.ndarray], Any] | None = None,
    record: Callable[[Rollout], Any] | None = None,
) -> Evaluation:
    """Scores a player in a game of several agents.

    Against an opponent, the player takes each seat in turn, and a game's score is its own return. Each game's `info`
    then says whether it was a win, a draw or a loss. Without an opponent the player takes all seats, and the score is
    the mean return of an agent. `film` and `record` are as for `evaluate`.
    """
    if not env.spec.seats:
        raise ValueError(f"{env.spec.id or 'this'} is not a game of several agents; use `evaluate`")
    match, seats = _Match(player, opponent, env.spec.seats.count, first_seat), env.spec.seats.count
    env.show_world(any(each.knows_world for each in match.players))
    rows = play_games(env, match, games * seats, film, record)
    returns, lengths, capped = (np.reshape(each, (games, seats)) for each in (rows.scores, rows.lengths, rows.capped))
    scores, infos = returns.mean(1), []
    if opponent is not None:
        is_ours = np.arange(seats) == (first_seat + np.arange(games)[:, None]) % seats
        scores, best, worst = returns[is_ours], returns.max(1), returns.min(1)  # a teammate may share the best
        outcomes = np.column_stack([(scores == best) & (best > worst), best == worst, scores < best]).astype(float)
        infos = [dict(zip(("win", "draw", "loss"), each, strict=True)) for each in outcomes.tolist()]
    infos = [] if env.spec.seats.is_cooperative else infos
    return Evaluation(scores.tolist(), lengths[:, 0].tolist(), [*map(bool, capped.max(1))], rows.protocol, infos)
