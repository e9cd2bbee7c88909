"""An action is a pair (move, turn), or the pair's index."""

import itertools
import math
from collections.abc import Iterable
from typing import Any

from gymnasium import spaces

MOVES = ("", "FORWARD", "BACK")
TURNS = ("", "RIGHT", "LEFT")
BRANCHES = (len(MOVES), len(TURNS))
MEANINGS = tuple(move + turn or "NOOP" for move in MOVES for turn in TURNS)
NUM_ACTIONS = len(MEANINGS)
TURN_RIGHT = MEANINGS.index("RIGHT")
HALF_TURN_STEPS = 30


class ActionFlattener:
    """A flattener numbers every combination of several discrete branches, with the last branch varying fastest."""

    def __init__(self, branched_action_space: Iterable[int]) -> None:
        sizes = list(branched_action_space)
        if min(sizes, default=0) < 1:
            raise ValueError(f"expected the sizes of some branches, each at least 1, not {sizes}")
        self.action_lookup = dict(enumerate(map(list, itertools.product(*map(range, sizes)))))
        self.action_space: spaces.Discrete = spaces.Discrete(len(self.action_lookup))

    def lookup_action(self, action: Any) -> list[int]:
        """Returns each branch's value for an index, given as a number or as an array or tensor that holds one."""
        index = action.item() if hasattr(action, "item") and math.prod(action.shape) == 1 else action
        try:
            return self.action_lookup[index]
        except (KeyError, TypeError):
            raise KeyError(f"an action is one index from 0 to {len(self.action_lookup) - 1}, not {action!r}") from None
