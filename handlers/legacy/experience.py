"""The legacy library's first replays, which keep whole stacks and grow until they are trimmed."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from jaxcade.handlers.random_streams import new_stream
from jaxcade.handlers.replay.ring import ERROR_FLOOR
from jaxcade.handlers.replay.sum_tree import SumTree

Experience = tuple[Any, Any, Any, Any, Any, Any]
"""An experience is the tuple (states, actions, rewards, states_tp1, terminal, inds)."""

_NOTHING = (None,) * 6


class ExperienceHandler:
    """This legacy replay keeps whole stacks, and grows until it is trimmed.

    With a `frame_skip` it has its later form, in which `states`, `size` and both limits count single frames.
    """

    frame_skip: int | None = None

    def __init__(self, max_len: int, frame_skip: int | None = None, replay_start_size: int = 100) -> None:
        if frame_skip is not None and not 1 <= frame_skip <= max_len:
            raise ValueError(f"frame_skip must be from 1 to max_len, not {frame_skip}")
        self.max_len = _checked_length(max_len)
        self.frame_skip, self.replay_start_size = frame_skip and int(frame_skip), replay_start_size
        self.rng = new_stream()
        self.states: Any = []
        self.actions: Any = []
        self.rewards: Any = []
        self.term_states: set[int] = set()
        self._successors: list[Any] = []
        """The successors are the same objects as in `states`, so that trimming cannot join unrelated neighbours."""

    @property
    def size(self) -> int:
        return len(self.states)

    def add_experience(self, state: ArrayLike, action: int, reward: float) -> int | None:
        """Stores a stack, the index chosen on it and the reward that followed. Returns the new size."""
        state = np.array(state)
        if self.frame_skip and state.shape[:1] != (self.frame_skip,):
            raise ValueError(f"a step has {self.frame_skip} frames, and these have the shape {state.shape}")
        if self._successors and self._successors[-1] is None:
            self._successors[-1] = state
        self.states.extend(state if self.frame_skip else [state])
        self.actions.append(action)
        self.rewards.append(reward)
        self._successors.append(None)
        return self.size

    def add_terminal(self) -> None:
        """Marks the newest entry as the end of its episode."""
        if self._successors and self._successors[-1] is None:
            self.term_states.add(len(self.actions) - 1)

    def get_random_experience(self, mini_batch: int, dtype: DTypeLike = np.float32) -> Experience:
        """Draws a batch uniformly from all but the newest entry.

        It returns six Nones up to a `size` of `mini_batch` or, with a `frame_skip`, of `replay_start_size`.
        """
        least = max(self.replay_start_size, self.frame_skip) if self.frame_skip else mini_batch
        return _NOTHING if self.size <= least else self._experience(self._random_inds(mini_batch), dtype)

    def trim(self) -> None:
        """Drops the oldest entries down to `max_len`."""
        self._keep(np.arange(len(self.actions))[-(self.max_len // (self.frame_skip or 1)) :])

    def _random_inds(self, count: int) -> np.ndarray:
        return self.rng.randint(len(self.actions) - 1, size=count)

    def _experience(self, inds: Any, dtype: DTypeLike) -> Experience:
        states, actions, rewards, successors, terminal = self._transitions(np.array(inds))
        successors = np.array(successors, dtype)
        successors[terminal] = 0
        return np.array(states, dtype), np.array(actions, int), np.array(rewards, dtype), successors, terminal * 1, inds

    def _transitions(self, inds: np.ndarray) -> tuple[Any, ...]:
        terminal = np.array([index in self.term_states for index in inds])
        states = [self._entries(i) if self.frame_skip else self.states[i] for i in inds]
        successors = [
            state if ends else self._successors[i] for i, state, ends in zip(inds, states, terminal, strict=True)
        ]
        return states, [self.actions[i] for i in inds], [self.rewards[i] for i in inds], successors, terminal

    def _entries(self, index: int) -> list[Any]:
        """Returns the entries that one step has put into `states`."""
        count = self.frame_skip or 1
        return self.states[index * count : (index + 1) * count]

    def _keep(self, inds: np.ndarray) -> None:
        self.states[:] = [entry for index in inds for entry in self._entries(index)]
        for column in self.actions, self.rewards, self._successors:
            column[:] = [column[index] for index in inds]
        self.term_states = {new for new, old in enumerate(inds.tolist()) if old in self.term_states}


class PrioritizedExperienceHandler(ExperienceHandler):
    """This replay gives out the entries with the highest priorities.

    An entry is in `tree` once its outcome is known.
    """

    alpha = 1.0
    """A priority is the size of an error to this power."""

    def __init__(self, max_len: int) -> None:
        super().__init__(max_len)
        self.tree = SumTree(1)

    def add_experience(self, state: ArrayLike, action: int, reward: float) -> None:
        if self.size == len(self.tree.priorities):
            self.tree = self.tree.moved(np.arange(self.size), 2 * self.size)
        self._queue_newest()
        super().add_experience(state, action, reward)

    def add_terminal(self) -> None:
        self._queue_newest()
        super().add_terminal()

    def get_prioritized_experience(self, mini_batch: int, dtype: DTypeLike = np.float32) -> Experience:
        """Takes the highest priorities out of the tree, until `set_new_td_errors` puts them back."""
        inds = self.tree.ranked(mini_batch)
        if self.size <= mini_batch or len(inds) < mini_batch:
            return _NOTHING
        self.tree.set(inds, 0)
        return self._experience(inds.tolist(), dtype)

    def set_new_td_errors(self, td_errors: ArrayLike, state_inds: ArrayLike) -> None:
        errors, inds = np.abs(np.asarray(td_errors, float)).ravel(), np.asarray(state_inds, int).ravel()
        if len(errors) != len(inds):
            raise ValueError(f"got {len(errors)} TD errors for {len(inds)} entries")
        if not self._allows(errors):
            raise ValueError(f"a TD error cannot be {errors.max()}")
        if ((inds < 0) | (inds >= self.size)).any():
            raise IndexError(f"this replay has {self.size} entries, so not all of {inds.tolist()}")
        self.tree.set(inds, (errors + ERROR_FLOOR) ** self.alpha)

    def trim(self) -> None:
        """Drops the lowest priorities while the tree holds more than `max_len`."""
        if len(dropped := self.tree.ranked(self.size)[self.max_len :]):
            kept = np.delete(np.arange(self.size), dropped)
            self.tree = self.tree.moved(kept, self.size)
            self._keep(kept)

    def _allows(self, errors: np.ndarray) -> bool:
        return not np.isnan(errors).any()

    def _queue_newest(self) -> None:
        if self.size and self._successors[-1] is None and self.size - 1 not in self.term_states:
            self.tree.set(np.array([self.size - 1]), np.inf)


def _checked_length(max_len: float) -> int:
    if not 1 <= max_len < np.inf:
        raise ValueError(f"max_len must be at least 1, not {max_len}")
    return int(max_len)
