"""The form of an action that is no index, which environments and networks both know."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np


@dataclass(frozen=True)
class TextForm:
    """This describes an action that is a text, as Gymnasium's `Text` does."""

    min_length: int
    max_length: int
    characters: str


@dataclass(frozen=True)
class Controls:
    """`Controls` describes an action that is a vector of floats.

    The vector has first a whole number for each branch, and then the continuous numbers. Or it holds a text.
    """

    choices: tuple[int, ...] = ()
    """This says how many values each branch has. The values count from 0."""
    bounded: tuple[bool, ...] = ()
    """This says for each continuous number whether it has two bounds, which are then at -1 and 1."""
    text: TextForm | None = None
    """If this is set, the whole vector is the code points of a text; see `jaxcade.texts`."""

    @property
    def size(self) -> int:
        return self.text.max_length if self.text else len(self.choices) + len(self.bounded)

    @property
    def outputs(self) -> int:
        """Returns the number of a policy's outputs.

        It has a logit for each choice, and a mean and a log deviation for each continuous number.
        """
        return self.size if self.text else sum(self.choices) + 2 * len(self.bounded)

    def allows(self, actions: np.ndarray) -> bool:
        picks = actions[..., : len(self.choices)]
        return bool(np.isfinite(actions).all() and ((picks >= 0) & (picks < self.choices) & (picks % 1 == 0)).all())

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Self:
        own = data.get("text")
        text = own and TextForm(int(own["min_length"]), int(own["max_length"]), str(own["characters"]))
        return cls(tuple(map(int, data["choices"])), tuple(map(bool, data["bounded"])), text or None)

    def __str__(self) -> str:
        if self.text:
            return f"texts of up to {self.size:,} characters as its actions"
        branches = f"{len(self.choices)} branches of {', '.join(map(str, sorted(set(self.choices))))} choices"
        parts = [branches] * bool(self.choices) + [f"{len(self.bounded)} continuous"] * bool(self.bounded)
        return f"{' and '.join(parts)} action{'s' * (len(self.bounded) > 1)}" if self.bounded else branches


def in_words(actions: int | Controls) -> str:
    return str(actions) if isinstance(actions, Controls) else f"{actions} actions"
