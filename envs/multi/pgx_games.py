"""pgx's board and card games. Seat 0 is whoever moves first."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from gymnasium import spaces

from jaxcade.envs.functional.base import Key, next_key, raw, static
from jaxcade.envs.multi.base import MultiAgentEnv, Turn
from jaxcade.envs.multi.boards import picture_of_board
from jaxcade.envs.names import closest, import_extra
from jaxcade.envs.spec import Seats

MOST_BETS = {"kuhn_poker": 3, "leduc_holdem": 8}
"""Each poker game has at most this many bets. pgx leaves their order out of the observations, so we add it."""
BOARDS = "connect_four", "tic_tac_toe", "othello", "hex", "go_9x9", "go_19x19"
"""In these games, the first two planes are the pieces of whoever is to move, and the other's."""


class PgxState(NamedTuple):
    game: Any
    opener: Any
    """The opener is pgx's number for the player in seat 0."""
    bets: Any
    moves: Any
    key: Key


class Pgx(MultiAgentEnv):
    game: Any = static()

    @classmethod
    def named(cls, name: str) -> "Pgx":
        pgx = import_extra("pgx", "pgx")
        game = pgx.make(closest(name, pgx.available_envs(), "pgx game"))
        if game.num_players < 2:
            raise ValueError(f"pgx:{game.id} is a game for one, and pgx: is for games of several")
        return cls(game)

    @property
    def seats(self) -> Seats:
        return Seats(self.game.num_players, takes_turns=True)

    @property
    def observation_space(self) -> spaces.Space:
        seen = jax.eval_shape(self.init, np.zeros(2, np.uint32))[1].obs
        return spaces.Box(0, 1, seen.shape[1:], bool if seen.dtype == bool else np.float32)  # type: ignore[arg-type]

    @property
    def action_space(self) -> spaces.Space:
        return spaces.Discrete(self.game.num_actions)

    def init(self, key: Key) -> tuple[PgxState, Turn]:
        own, later = jax.random.split(key)
        return self.opened(self.game.init(own), raw(later))

    def opened(self, game: Any, key: Key) -> tuple[PgxState, Turn]:
        bets = jnp.zeros((MOST_BETS.get(self.game.id, 0), game.legal_action_mask.size), bool)
        return self._reported(PgxState(game, game.current_player, bets, jnp.int32(0), key))

    def step(self, state: PgxState, actions: Any) -> tuple[PgxState, Turn]:
        action = actions[self._mover(state)]
        game = self.game.step(state.game, action, state.key)
        bets = state.bets.at[state.moves, action].set(True) if state.bets.size else state.bets
        return self._reported(PgxState(game, state.opener, bets, state.moves + 1, next_key(state.key)))

    def render(self, state: PgxState) -> jax.Array | None:
        if self.game.id not in BOARDS:
            return None
        planes, mover = state.game.observation, self._mover(state)
        return picture_of_board(planes[..., 0] * (1 + mover) + planes[..., 1] * (2 - mover))

    def _mover(self, state: PgxState) -> jax.Array:
        return (state.game.current_player - state.opener) % self.seats.count

    def _reported(self, state: PgxState) -> tuple[PgxState, Turn]:
        """Returns the state with its `Turn`. pgx shows only the mover's view, so the seats that wait see nothing."""
        game, seats = state.game, jnp.arange(self.seats.count)
        acting = seats == self._mover(state)
        seen = jnp.concatenate([game.observation, state.bets.ravel()]) if state.bets.size else game.observation
        seen, legal = (jax.vmap(jnp.multiply, (0, None))(acting, each) for each in (seen, game.legal_action_mask))
        rewards = game.rewards[(seats + state.opener) % len(seats)]
        return state, Turn.of(seen, rewards, acting, game.terminated, game.truncated, legal)
