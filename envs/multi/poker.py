"""Every way in which a game of Kuhn's or of Leduc's poker can go."""

import functools
import itertools
from collections import Counter
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxcade.envs.multi.in_jax import SeatedGames
from jaxcade.envs.multi.pgx_games import MOST_BETS, Pgx
from jaxcade.envs.multi.rows import SeatEncoder
from jaxcade.envs.spec import Observation

_DECKS = {"kuhn_poker": ((0, 1, 2), 2), "leduc_holdem": ((0, 0, 1, 1, 2, 2), 3)}
"""This maps each game to its cards, and to how many of them are dealt."""


class Plays(NamedTuple):
    observation: Observation
    """The observations have the axes (moves, plays, seats, ...). No seat acts once a play has ended."""
    action: np.ndarray
    """The actions have the axes (moves, plays)."""
    payoff: np.ndarray
    """The payoffs have the axes (plays, seats), and each is multiplied by the chance of its deal."""


def plays_of(env: Any) -> Plays | None:
    """Returns every possible play of Kuhn's or Leduc's poker, or None for any other game."""
    games = getattr(env, "games", None)
    is_poker = isinstance(games, SeatedGames) and isinstance(games.env, Pgx) and games.env.game.id in _DECKS
    return _plays(games.env, games.rows) if games and is_poker else None


@functools.lru_cache(maxsize=4)
def _plays(env: Pgx, rows: SeatEncoder) -> Plays:
    def replay(cards: Any, actions: Any) -> tuple[Any, ...]:
        def move(carry: Any, action: Any) -> tuple[Any, Any]:
            state, turn, has_acted = carry
            is_legal = jnp.where(turn.ended, action == 0, turn.action_mask[:, action].any())
            state, after = env.step(state, jnp.full(2, action))
            return (state, after, has_acted | turn.acting), (rows.observation(turn, has_acted), after.reward, is_legal)

        key = np.zeros(2, np.uint32)
        game = env.game.init(key)
        game = game.replace(_cards=cards.at[:2].set(jnp.roll(cards[:2], game.current_player)))
        start = env.opened(game.replace(observation=env.game.observe(game)), jnp.asarray(key))
        seen, rewards, is_legal = jax.lax.scan(move, (*start, jnp.zeros(2, bool)), actions)[1]
        return seen, rewards.sum(0), is_legal.all()

    deals, replays = (
        Counter(itertools.permutations(*_DECKS[env.game.id])),
        jax.jit(jax.vmap(replay, out_axes=(1, 0, 0))),
    )
    cards, chances = np.array(list(deals)), np.array(list(deals.values())) / deals.total()
    bets = np.array(list(np.ndindex(*[len(rows.actions.codes)] * MOST_BETS[env.game.id])))
    bets = bets[np.asarray(replays(cards[:1].repeat(len(bets), 0), bets)[2])]  # the cards never decide what is legal
    actions = np.tile(bets, (len(cards), 1))
    seen, payoffs, _ = jax.device_get(replays(cards.repeat(len(bets), 0), actions))
    return Plays(seen, actions.T, payoffs * chances.repeat(len(bets))[:, None])
