"""Exploration, and the mapping between action indices and a game's own codes."""

from collections.abc import Sequence
from enum import Enum
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from jaxcade.handlers.exploration import EpsilonGreedy, Line, epsilon_greedy
from jaxcade.handlers.holds import is_held, shares_of
from jaxcade.handlers.overrides import users_own
from jaxcade.handlers.random_streams import new_stream, stream_state
from jaxcade.masks import is_forbidden
from jaxcade.networks.types import Array, Key, Numeric


class ActionPolicy(Enum):
    eGreedy = 1
    """This policy takes a random action, with the current value as its chance."""
    randVals = 2
    """This policy adds Gaussian noise to the action values, with the current value as its deviation."""


def alias(name: str) -> Any:
    """Returns a property that reads and writes the attribute `name`, to serve as its older name."""
    return property(lambda self: getattr(self, name), lambda self, value: setattr(self, name, value))


class ActionHandler:
    """An action handler chooses actions from their values, with randomness that falls along a line.

    Args:
        random_values: The line's start, end and steps. Fewer than two steps mean the end value from the start.
        action_policy: What that value is. It may also come first, as it did in the older legacy library.
        actions: The game's own code for each action, if they are known already.
        rng: Its random stream. Seeded from NumPy's global generator if None.
    """

    actionPolicy = alias("action_policy")
    randVal = alias("curr_rand_val")
    lowestRandVal = alias("lowest_rand_val")
    countRand = alias("rand_count")
    actionCount = alias("action_count")

    is_on_host = True

    def __init__(
        self,
        random_values: Sequence[float],
        action_policy: ActionPolicy = ActionPolicy.eGreedy,
        actions: Sequence[int] | None = None,
        *,
        rng: np.random.RandomState | None = None,
    ) -> None:
        given: Any = random_values, action_policy
        random_values, self.action_policy = given[::-1] if isinstance(random_values, ActionPolicy) else given
        if np.shape(random_values) != (3,):
            raise ValueError(f"random_values must be (start, end, steps), not {random_values!r}")
        if not isinstance(self.action_policy, ActionPolicy):
            raise TypeError(f"action_policy must be an ActionPolicy, not {self.action_policy!r}")
        start, end, steps = random_values[0], random_values[1], int(random_values[2])
        self.highest_rand_val = self.curr_rand_val = start if steps > 1 else end
        self.lowest_rand_val = end
        self.diff = (start - end) / (steps - 1) if steps > 1 else 0.0
        self.rand_count = 0
        self.action_count = 0
        self.rng = rng or new_stream()
        self.actions: Any = None
        self.numActions = 0
        if actions is not None:
            self.set_legal_actions(actions)

    @classmethod
    def constant(cls, rand_val: float, seed: int | None = None) -> Self:
        """Builds a handler whose chance of a random action never changes."""
        if not 0 <= rand_val <= 1:
            raise ValueError(f"rand_val is a probability from 0 to 1, not {rand_val}")
        return cls((rand_val, rand_val, 2), rng=None if seed is None else np.random.RandomState(seed))

    def set_legal_actions(self, legal_actions: Sequence[Any] | np.ndarray) -> None:
        if np.ndim(legal_actions) != 1:
            raise AssertionError(f"legal actions must be a flat list, not {legal_actions!r}")
        self.actions = np.array([getattr(action, "value", action) for action in legal_actions], int)
        self.numActions = len(self.actions)

    def get_actions(self, action_values: ArrayLike, random: bool = True, *, draws: Any = None) -> np.ndarray:
        """Returns an action index for each row of (N, A) values. Each row has its own draw.

        `draws` may give those, as (N, 2) numbers from 0 to 1 that say whether to explore, and by which action.
        """
        values = np.asarray(action_values)
        if random or self.actions is not None:
            self._require_actions()
            if values.shape[1] != self.numActions:
                raise ValueError(f"got {values.shape[1]} action values for {self.numActions} legal actions")
        self.action_count += len(values)
        if not random:
            return values.argmax(1)
        if self.action_policy is ActionPolicy.randVals:
            return (values + self.rng.normal(0, self.curr_rand_val, values.shape)).argmax(1)
        if draws is None:
            draws = np.column_stack([self.rng.random_sample(len(values)), self._guesses(values)])
        self.rand_count += int((draws[:, 0] < self.curr_rand_val).sum())
        return np.asarray(epsilon_greedy(values, self.curr_rand_val, draws))

    def __call__(self, values: Array, step: Numeric, key: Key) -> np.ndarray:
        """Chooses actions as an algorithm's exploration under the host loop.

        It draws by itself, unless the key is held.
        """
        if is_held(key) and not users_own(self, ["get_actions"]):
            return self.get_actions(values, draws=shares_of(np.asarray(key)))
        return self.get_actions(values)

    def as_pure(self, count: int, delay: int = 0, counts_per_step: int = 1) -> EpsilonGreedy:
        """Returns this handler's exploration as a pure function of the step.

        The handler has been annealed `count` times, and perhaps set by hand.
        """
        start, now, end = self.highest_rand_val, self.curr_rand_val, self.lowest_rand_val
        if self.action_policy is not ActionPolicy.eGreedy or not self.diff or (now <= end < self.value_at(count)):
            return EpsilonGreedy(Line(now, now, 0))
        if abs(now - self.value_at(count)) > 1e-9:
            start = round(now + self.diff * count, 9)
        return EpsilonGreedy(Line(start, end, (start - end) / self.diff / counts_per_step, delay))

    def jitter(self, logits: np.ndarray) -> np.ndarray:
        """Returns the logits with Gumbel noise added, so that the largest is a draw from the policy."""
        return logits + self.rng.gumbel(size=np.shape(logits))

    def get_action(self, action_values: ArrayLike, random: bool = True) -> np.integer:
        return self.get_actions(np.reshape(action_values, (1, -1)), random)[0]

    def action_vect_to_game_action(self, action_vect: ArrayLike, random: bool = True) -> np.integer:
        self._require_actions()
        return self.actions[self.get_action(action_vect, random)]

    def game_action_to_action_ind(self, action: Any) -> np.integer:
        self._require_actions()
        indices = np.flatnonzero(self.actions == getattr(action, "value", action))
        if not len(indices):
            raise IndexError(f"{action} is not among the legal actions {self.actions.tolist()}")
        return indices[0]

    def get_random(self) -> tuple[bool, np.integer | None]:
        """Makes the eGreedy draw alone, so that a caller can skip the network when it explores.

        It returns whether to explore, and the random game action if so.
        """
        self._require_actions()
        if self.action_policy is not ActionPolicy.eGreedy or self.rng.random_sample() >= self.curr_rand_val:
            return False, None
        self.rand_count += 1
        return True, self.rng.choice(self.actions)

    def anneal(self, steps: int = 1) -> None:
        self.curr_rand_val = max(self.lowest_rand_val, self.curr_rand_val - self.diff * steps)

    def anneal_to(self, anneal_count: float) -> None:
        self.curr_rand_val = self.value_at(anneal_count)

    def anneal_between(self, before: int, after: int) -> None:
        """Anneals the randomness as far as its pure form has gone. While it is on its own line, no rounding adds up."""
        if self.curr_rand_val == self.value_at(before):
            self.anneal_to(after)
        else:
            self.anneal(after - before)

    def value_at(self, anneal_count: float) -> float:
        """Returns the randomness after that many steps."""
        return max(self.lowest_rand_val, self.highest_rand_val - self.diff * anneal_count)

    def get_state(self) -> dict[str, Any]:
        return {"rng": stream_state(self.rng), **{name: getattr(self, name) for name in _CHANGING}}

    def set_state(self, state: dict[str, Any]) -> None:
        self.rng.set_state(state["rng"])
        vars(self).update({name: state[name] for name in _CHANGING})

    def _guesses(self, values: np.ndarray) -> np.ndarray:
        """Draws a random action for each row, as a share of the way through the row's legal actions."""
        indices = self.rng.randint(self.numActions, size=len(values))
        return self.rng.random_sample(len(values)) if is_forbidden(values).any() else (indices + 0.5) / self.numActions

    def _require_actions(self) -> None:
        if self.actions is None:
            raise ValueError("the legal actions are not known yet; call set_legal_actions first")


_CHANGING = ("curr_rand_val", "rand_count", "action_count")
