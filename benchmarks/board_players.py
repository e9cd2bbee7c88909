"""A player of tic-tac-toe and Connect Four that searches."""

import functools

import numpy as np

from jaxcade.seats import SEEN, is_acting


class LookAhead:
    """Searches so many moves, its own and the other's, and takes any of the best at random.

    With two it wins at once if it can, and never lets the other do so if it can help it.
    """

    def __init__(self, moves: int, in_a_row: int) -> None:
        self._moves, self._in_a_row, self._rng = moves, in_a_row, np.random.default_rng(0)
        self._worth = functools.lru_cache(maxsize=1 << 18)(self._search)

    def prepare(self, spec, num_envs: int) -> None:
        """A set of cells is the bits of a number."""
        height, width, _ = spec.observation[SEEN].shape
        self._bits = 1 << np.arange(height * width).reshape(height, width)
        has_gravity = len(spec.actions) == width
        self._cells = (self._bits[::-1].T if has_gravity else self._bits.reshape(-1, 1)).tolist()
        windows = np.lib.stride_tricks.sliding_window_view(self._bits, (self._in_a_row,) * 2).reshape(
            -1, self._in_a_row, self._in_a_row
        )
        lines = {
            int(sum(line)) for each in windows for line in (*each, *each.T, each.diagonal(), each[::-1].diagonal())
        }
        self._lines = {int(bit): [line for line in lines if line & bit] for bit in self._bits.flat}

    def act(self, memory: None, observation, first: np.ndarray) -> tuple[np.ndarray, None]:
        actions = np.zeros(len(first), np.int32)
        for row in np.flatnonzero(is_acting(observation)):
            mine, theirs = (observation[SEEN][row] * self._bits[..., None]).sum((0, 1)).tolist()
            worth = self._worth(mine, theirs, self._moves)
            actions[row] = self._rng.choice([action for action in worth if worth[action] == max(worth.values())])
        return actions, None

    def _search(self, mine: int, theirs: int, moves: int) -> dict[int, int]:
        worth = {}
        for action, cells in enumerate(self._cells if moves else ()):
            if cell := next((each for each in cells if not each & (mine | theirs)), 0):
                wins = any((mine | cell) & line == line for line in self._lines[cell])
                worth[action] = 1 if wins else -max(self._worth(theirs, mine | cell, moves - 1).values(), default=0)
        return worth
