"""A player whose actions come from the keys that are held."""

import re
from collections.abc import Callable, Set
from typing import Any

import numpy as np

from jaxcade.envs.meanings import action_names
from jaxcade.envs.spec import EnvSpec

_WORDS = {
    "UP": {"up", "w"},
    "FORWARD": {"up", "w"},
    "DOWN": {"down", "s"},
    "BACK": {"down", "s"},
    "LEFT": {"left", "a"},
    "RIGHT": {"right", "d"},
    "FIRE": {"space"},
    "START": {"return"},
    "SELECT": {"backspace"},
}
_HINTS = {
    "FIRE": "space fires",
    "A": "X is A",
    "B": "Z is B",
    "START": "Enter is Start",
    "SELECT": "Backspace is Select",
}
_BUTTONS = {"A": {"space", "x"}, "B": {"z"}}
"""A console's actions join these to other words by a plus."""


class Keyboard:
    """This player acts by the keys whose names `held` gives.

    A digit chooses the action with that index, in any game.
    """

    def __init__(self, held: Callable[[], Set[str]]) -> None:
        self._held = held

    def prepare(self, spec: EnvSpec, num_envs: int) -> None:
        self._actions = [_words_in(name.upper()) for name in action_names(spec)]

    def act(self, memory: Any, observation: Any, first: np.ndarray) -> tuple[np.ndarray, Any]:
        keys = self._held()
        if digits := [int(key) for key in keys if key.isdecimal() and int(key) < len(self._actions)]:
            return np.array([max(digits)]), memory
        wanted = {word for word, names in (_WORDS | _BUTTONS).items() if names & keys}
        # As many of the keys as one action can do. Among equals the first wins, which is doing nothing.
        return np.array([np.argmax([len(words) if words <= wanted else -1 for words in self._actions])]), memory


def _words_in(name: str) -> set[str]:
    return {*re.findall("|".join(_WORDS), name), *_BUTTONS.keys() & name.split("+")}


def instructions(spec: EnvSpec) -> str:
    names = action_names(spec)
    of_each = [_words_in(name.upper()) for name in names]
    digits, words = f"Hold a digit, up to {min(len(names) - 1, 9)}, for that action", set().union(*of_each)
    if not words:
        return f"{digits}; none gives action 0."
    others = "".join(f", {hint}" for word, hint in _HINTS.items() if word in words)
    lacks_keys = not all(of_each[1:])
    return f"Arrows or WASD move{others}. {f'{digits}. ' * lacks_keys}The actions: {' '.join(names)}."
