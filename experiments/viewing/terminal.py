"""Lets a person take a seat at a game of turns, in the terminal."""

import sys
from collections.abc import Iterator
from typing import Any

import numpy as np

from jaxcade.envs.multi.pgx_games import BOARDS, MOST_BETS
from jaxcade.envs.spec import EnvSpec
from jaxcade.handlers import Rollout
from jaxcade.masks import mask_of
from jaxcade.seats import SEAT, SEEN, is_acting

_BETS = {"kuhn_poker": ("bet", "pass"), "leduc_holdem": ("call", "raise", "fold")}


class Person:
    """This player asks a person for each move, counting from 1.

    It raises InterruptedError at `q`, or when the input ends.
    """

    def __init__(self, seats: int) -> None:
        self._seat, self._seats = -1, seats

    def prepare(self, spec: EnvSpec, num_envs: int) -> None:
        """Moves the person on by one seat for each new game, as `play_matches` does."""
        self._game, self._seat = spec.id.removeprefix("pgx:"), (self._seat + 1) % self._seats
        self._count = len(spec.actions)

    def act(self, memory: None, observation: Any, first: np.ndarray) -> tuple[np.ndarray, None]:
        actions = np.zeros(len(first), np.int32)
        if is_acting(observation)[self._seat]:
            masks = mask_of(observation)
            print("", *self._lines({name: part[self._seat] for name, part in observation.items()}), sep="\n")
            actions[:] = self._ask(range(self._count) if masks is None else np.flatnonzero(masks[self._seat]))
        return actions, None

    def see(self, step: Rollout) -> None:
        """Shows a board as its game ends. Only one seat has a view of it then."""
        if step.terminated.any() and self._game in BOARDS:
            views = step.successor[SEEN][0, ..., :2]
            planes = views[self._seat] | views[1 - self._seat, ..., ::-1]
            print("", *board_lines(planes, self._game), sep="\n")

    def _lines(self, row: dict[str, np.ndarray]) -> Iterator[str]:
        if self._game in BOARDS:
            yield from board_lines(row[SEEN], self._game)
        elif self._game in _BETS:
            names, seen = _BETS[self._game], row[SEEN]
            bets = seen[-MOST_BETS[self._game] * len(names) :].reshape(-1, len(names)).nonzero()[1]
            cards = ["JQK"[each % 3] for each in seen[: 3 * len(names) - 3].nonzero()[0]]
            yield f"You hold {', and the table has '.join(cards)}."
            yield f"So far: {', '.join(names[each] for each in bets) or 'nothing'}."
        else:
            yield f"You are in seat {row[SEAT].argmax()}, and see:"
            yield from (np.array2string(part) for name, part in row.items() if name.startswith(SEEN))

    def _ask(self, legal: Any) -> int:
        names = _BETS.get(self._game)
        moves = {names[each] if names else str(each + 1): int(each) for each in legal}
        while True:
            print(f"Your move ({' '.join(moves)}, or q): ", end="", flush=True)
            if (answer := (sys.stdin.readline() or "q").strip().lower()) in moves:
                return moves[answer]
            if answer == "q":
                raise InterruptedError


def board_lines(planes: np.ndarray, game: str) -> Iterator[str]:
    """Yields a board's lines of text, in which the viewer's pieces are X.

    An empty place shows the move that takes it, unless moves are columns.
    """
    names_columns = game == "connect_four"
    numbers = 1 + np.arange(planes[..., 0].size).reshape(planes.shape[:2])
    cells = np.select(
        [planes[..., 0] > 0, planes[..., 1] > 0], ["X", "O"], "." if names_columns else numbers.astype(str)
    )
    for row in [*cells, *[numbers[0]] * names_columns]:
        yield "".join(f"{cell:>4}" for cell in row)
