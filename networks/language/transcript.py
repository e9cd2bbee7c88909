"""What a language model reads of a game: each observation, a prompt mark, and its own action, line by line."""

from typing import NamedTuple

import numpy as np

from jaxcade import texts
from jaxcade.networks.layers.memory import Cell
from jaxcade.networks.types import Tree

PROMPT, END_OF_ACTION = "\n>", "\n"
MOST_NUMBERS = 64
"""A vector of up to this many numbers may stand beside the text of an observation, and is written out."""


class Turns(NamedTuple):
    """These are one game's tokens so far."""

    tokens: list[int]
    opening: int = 0
    """So many of them are the game's first observation, which is kept when the rest no longer fit."""
    asked: int = 0
    """So many of them came before the latest action."""

    @property
    def question(self) -> list[int]:
        return self.tokens[: self.asked]

    @property
    def answer(self) -> list[int]:
        return self.tokens[self.asked :]


def packed(games: list[Turns], size: int) -> Cell:
    """Returns a language model's memory, which is the games as arrays with a row for each."""
    tokens = np.zeros((len(games), size), np.int32)
    for row, game in zip(tokens, games, strict=True):
        row[: len(game.tokens)] = game.tokens
    return tokens, np.array([(len(game.tokens), game.opening, game.asked) for game in games], np.int32)


def unpacked(cell: Cell) -> list[Turns]:
    rows = zip(np.asarray(cell[0]), np.asarray(cell[1]).tolist(), strict=True)
    return [Turns(tokens[:length].tolist(), *marks) for tokens, (length, *marks) in rows]


def written(stacks: Tree) -> list[str]:
    """Returns the newest observation of each stack in words. Where it has several parts, each gets a named line."""
    newest = {name: np.asarray(part)[:, -1] for name, part in texts.numbers_in(stacks).items()}
    parts = {name: [" ".join(f"{each:.3g}" for each in row) for row in part] for name, part in newest.items()}
    parts = {name: texts.decode(np.asarray(part)[:, -1]) for name, part in texts.texts_in(stacks).items()} | parts
    labels = [f"{name}: " * (len(parts) > 1) for name in parts]
    return ["\n".join(map(str.__add__, labels, row)) for row in zip(*parts.values(), strict=True)]
