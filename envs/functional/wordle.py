"""Wordle: find a secret word of five letters in six guesses."""

import re
from importlib import resources
from pathlib import Path
from typing import Self

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from gymnasium import spaces

from jaxcade import texts
from jaxcade.envs.actions import MAX_ACTIONS
from jaxcade.envs.functional.base import Info, JaxEnv, Key, static
from jaxcade.envs.names import closest
from jaxcade.envs.text import decode

LETTERS, GUESSES = 5, 6
ABSENT, MISPLACED, RIGHT = range(3)
MAX_FILE_BYTES = 16 << 20
RULES = "Guess my word. I repeat a right letter as a capital, a misplaced one in lower case, and any other as _."


def marks(guess: jax.Array, secret: jax.Array) -> jax.Array:
    """Marks each letter of a guess. From the left, one is misplaced only while the secret has a copy to spare."""
    is_right = guess == secret
    spare = ((guess[:, None] == secret) & ~is_right).sum(1)
    taken = jnp.tril((guess[:, None] == guess) & ~is_right, -1).sum(1)
    return jnp.where(is_right, RIGHT, jnp.where(taken < spare, MISPLACED, ABSENT))


class Game(struct.PyTreeNode):
    secret: jax.Array
    guesses: jax.Array


class Wordle(JaxEnv):
    """An action is one of the words, and a win pays 1. An observation shows only the last guess, with its marks."""

    action_names: tuple[str, ...] = static()
    is_text: bool = static(default=False)
    time_limit = GUESSES

    @classmethod
    def named(cls, form: str, words: int | str = 100) -> Self:
        """Builds the `vector` or the `text` form, with the first so many of our words, or with those in a file."""
        is_text = closest(form, ("vector", "text"), "form of Wordle") == "text"
        if isinstance(words, str):
            return cls(_words_in(Path(words).expanduser()), is_text)
        own = tuple(resources.files(__package__).joinpath("words.txt").read_text().split())
        if not 2 <= words <= len(own):
            raise ValueError(f"words must be a file or a number from 2 to {len(own)}, not {words}")
        return cls(own[:words], is_text)

    @property
    def observation_space(self) -> spaces.Space:
        if self.is_text:
            return spaces.Text(len(RULES), charset="".join(map(chr, range(32, 127))))
        return spaces.Box(0, 1, (LETTERS * 26 * 3,), np.uint8)

    @property
    def action_space(self) -> spaces.Space:
        return spaces.Discrete(len(self.action_names))

    def init(self, key: Key) -> tuple[Game, Info]:
        game = Game(jax.random.randint(key, (), 0, len(self.action_names)), jnp.int32(0))
        blank = texts.encode([RULES], len(RULES))[0] if self.is_text else np.zeros(LETTERS * 26 * 3, np.uint8)
        return game, Info.of(jnp.asarray(blank), numbers={"is_success": 0})

    def step(self, state: Game, action: jax.Array) -> tuple[Game, Info]:
        spellings = jnp.asarray(texts.encode(self.action_names, LETTERS))
        guess, has_won, guesses = spellings[action], action == state.secret, state.guesses + 1
        seen = self._shown(guess, marks(guess, spellings[state.secret]))
        info = Info.of(seen, has_won, has_won | (guesses == GUESSES), numbers={"is_success": has_won})
        return state.replace(guesses=guesses), info

    def _shown(self, guess: jax.Array, marked: jax.Array) -> jax.Array:
        if not self.is_text:
            return jax.nn.one_hot((guess - ord("a")) * 3 + marked, 26 * 3, dtype=np.uint8).ravel()
        signs = jnp.select([marked == RIGHT, marked == MISPLACED], [guess - 32, guess], ord("_"))
        return jnp.zeros(len(RULES), np.int32).at[: 2 * LETTERS].set(ord(" ")).at[1 : 2 * LETTERS : 2].set(signs)


def _words_in(file: Path) -> tuple[str, ...]:
    """Returns the words of five letters from a to z in a file, each once. All else in it is passed over."""
    if file.stat().st_size > MAX_FILE_BYTES:
        raise ValueError(f"{file} is over the limit of 16 MiB")
    found = re.findall(r"[\w'’-]+", decode(file.read_bytes()).lower())  # noqa: RUF001
    words = tuple(dict.fromkeys(filter(re.compile(f"[a-z]{{{LETTERS}}}").fullmatch, found)))
    if not 2 <= len(words) <= MAX_ACTIONS:
        raise ValueError(f"{file} has {len(words):,} words of five letters, and Wordle takes from 2 to {MAX_ACTIONS:,}")
    return words
