"""Exploration, and the mapping between action indices and a game's own codes."""

from collections.abc import Callable, Sequence
from enum import Enum
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from jaxcade.handlers.random_streams import new_stream, stream_state
from jaxcade.masks import is_forbidden, nth_legal


class ActionPolicy(Enum):
    eGreedy = 1
    """A random action, with the current value as its chance."""
    randVals = 2
    """Gaussian noise on the action values, with the current value as its deviation."""


def alias(name: str) -> Any:
    """An attribute's older name."""
    return property(lambda self: getattr(self, name), lambda self, value: setattr(self, name, value))


class ActionHandler:
    """Chooses actions from their values, with randomness that falls along a line.

    Takes `(random_values, action_policy, actions)` or the older `(action_policy, random_values, actions)`.
    `random_values` is (start, end, steps); fewer than two steps means the end value from the start.
    """

    actionPolicy = alias("action_policy")
    randVal = alias("curr_rand_val")
    lowestRandVal = alias("lowest_rand_val")
    countRand = alias("rand_count")
    actionCount = alias("action_count")

    def __init__(self, *arguments: Any, rng: np.random.RandomState | None = None, **keywords: Any) -> None:
        bind = _older_order if arguments and isinstance(arguments[0], ActionPolicy) else _newer_order
        random_values, self.action_policy, actions = bind(*arguments, **keywords)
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
        """With a chance of a random action that never changes."""
        if not 0 <= rand_val <= 1:
            raise ValueError(f"rand_val is a probability from 0 to 1, not {rand_val}")
        return cls((rand_val, rand_val, 2), rng=None if seed is None else np.random.RandomState(seed))

    def set_legal_actions(self, legal_actions: Sequence[Any] | np.ndarray) -> None:
        if np.ndim(legal_actions) != 1:
            raise AssertionError(f"legal actions must be a flat list, not {legal_actions!r}")
        self.actions = np.array([getattr(action, "value", action) for action in legal_actions], int)
        self.numActions = len(self.actions)

    def get_actions(self, action_values: ArrayLike, random: bool = True, *, draws: Any = None) -> np.ndarray:
        """Returns an index for each row of (N, A) values. Each row has its own draw.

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
        if draws is not None:
            explores = draws[:, 0] < self.curr_rand_val
            self.rand_count += int(explores.sum())
            return np.where(explores, nth_legal(values, draws[:, 1]), values.argmax(1))
        explores, guesses = self._draw(len(values))
        if is_forbidden(values).any():
            guesses = nth_legal(values, self.rng.random_sample(len(values)))
        return np.where(explores, guesses, values.argmax(1))

    def jitter(self, logits: np.ndarray) -> np.ndarray:
        """With Gumbel noise, so that the largest is a draw from the policy."""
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
        """The eGreedy draw alone, so that a caller can skip the network when it explores."""
        self._require_actions()
        if self.action_policy is ActionPolicy.eGreedy:
            explores, guesses = self._draw(1)
            if explores[0]:
                return True, self.actions[guesses[0]]
        return False, None

    def anneal(self, steps: int = 1) -> None:
        self.curr_rand_val = max(self.lowest_rand_val, self.curr_rand_val - self.diff * steps)

    def anneal_to(self, anneal_count: float) -> None:
        self.curr_rand_val = self.value_at(anneal_count)

    def value_at(self, anneal_count: Any, maximum: Callable[[Any, Any], Any] = max) -> Any:
        """The randomness after that many steps. A traced count needs `jnp.maximum`."""
        return maximum(self.lowest_rand_val, self.highest_rand_val - self.diff * anneal_count)

    def get_state(self) -> dict[str, Any]:
        return {"rng": stream_state(self.rng), **{name: getattr(self, name) for name in _CHANGING}}

    def set_state(self, state: dict[str, Any]) -> None:
        self.rng.set_state(state["rng"])
        vars(self).update({name: state[name] for name in _CHANGING})

    def _draw(self, count: int) -> tuple[np.ndarray, np.ndarray]:
        explores = self.rng.random_sample(count) < self.curr_rand_val
        self.rand_count += int(explores.sum())
        return explores, self.rng.randint(self.numActions, size=count)

    def _require_actions(self) -> None:
        if self.actions is None:
            raise ValueError("the legal actions are not known yet; call set_legal_actions first")


_CHANGING = ("curr_rand_val", "rand_count", "action_count")


def _newer_order(random_values: Any, action_policy: Any = ActionPolicy.eGreedy, actions: Any = None) -> Any:
    return random_values, action_policy, actions


def _older_order(action_policy: Any, random_values: Any, actions: Any = None) -> Any:
    return random_values, action_policy, actions
