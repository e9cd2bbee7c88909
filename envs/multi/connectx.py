"""Connect Four at any size. It is seen and played as pgx's is, so weights pass between the two."""

import re
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from gymnasium import spaces

from jaxcade.envs.functional.base import Key, static
from jaxcade.envs.multi.base import MultiAgentEnv, Turn
from jaxcade.envs.multi.boards import picture_of_board
from jaxcade.envs.spec import Seats

LARGEST_SIDE = 64
_DIRECTIONS = np.array([[0, 1], [1, 0], [1, 1], [1, -1]])


class ConnectX(MultiAgentEnv):
    """The state is the board, with 0 for an empty place and 1 or 2 for a seat's piece. Seat 0 moves first."""

    rows: int = static(default=6)
    columns: int = static(default=7)
    run: int = static(default=4)
    """So many pieces in a line win."""

    @classmethod
    def named(cls, size: str) -> Self:
        sizes = (
            [int(each) for each in size.lower().split("x")] if re.fullmatch(r"(?i)(\d{1,9}x){2}\d{1,9}", size) else []
        )
        if not (sizes and min(sizes) >= 2 and sizes[2] <= max(sizes[:2]) <= LARGEST_SIDE):
            raise ValueError(
                f"connectx:{size} must be ROWSxCOLUMNSxRUN, as in connectx:6x7x4, "
                f"with sides from 2 to {LARGEST_SIDE} and a run that fits on the board"
            )
        return cls(*sizes)

    @property
    def seats(self) -> Seats:
        return Seats(2, takes_turns=True)

    @property
    def observation_space(self) -> spaces.Space:
        return spaces.Box(0, 1, (self.rows, self.columns, 2), bool)  # type: ignore[arg-type]

    @property
    def action_space(self) -> spaces.Space:
        return spaces.Discrete(self.columns)

    def init(self, key: Key) -> tuple[jax.Array, Turn]:
        board = jnp.zeros((self.rows, self.columns), jnp.int8)
        return board, _turn(board)

    def step(self, state: jax.Array, actions: Any) -> tuple[jax.Array, Turn]:
        """Drops the mover's piece into its column. A full column loses."""
        mover = _mover(state)
        column = actions[mover]
        row = (state[:, column] == 0).sum() - 1
        is_place = (jnp.arange(self.rows)[:, None] == row) & (jnp.arange(self.columns) == column)
        board = jnp.where(is_place, 1 + mover, state).astype(state.dtype)
        outcome = jnp.where(row < 0, -1, self._has_a_run(board == 1 + mover))
        return board, _turn(board, jnp.where(jnp.arange(2) == mover, outcome, -outcome), (outcome != 0) | board.all())

    def render(self, state: jax.Array) -> jax.Array:
        return picture_of_board(state)

    def _has_a_run(self, pieces: jax.Array) -> jax.Array:
        padded = jnp.pad(pieces, self.run)

        def shifted(down: int, across: int) -> jax.Array:
            return padded[self.run + down :, self.run + across :][: self.rows, : self.columns]

        return jnp.array([[shifted(*step * way) for step in range(self.run)] for way in _DIRECTIONS]).all(1).any()


def _mover(board: jax.Array) -> jax.Array:
    return (board != 0).sum() % 2


def _turn(board: jax.Array, rewards: Any = 0, is_over: Any = False) -> Turn:
    mover = _mover(board)
    acting, planes = jnp.arange(2) == mover, jnp.stack([board == 1 + mover, board == 2 - mover], -1)
    seen, legal = acting[:, None, None, None] & planes, acting[:, None] & (board[0] == 0)
    return Turn.of(seen, rewards, acting, is_over, action_mask=legal)
