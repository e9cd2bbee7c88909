"""Replay that keeps each frame once.

All environments share one ring. Each entry holds a frame, the action chosen on it and what followed, and
links to the entries before and after it in its episode. Stacks and n-step windows are walks along those
links, so they cannot cross an episode's end, another environment or the write head.
"""

from collections.abc import Callable

import jax
import numpy as np

from jaxcade.envs.spec import Observation
from jaxcade.handlers.random_streams import stream_state
from jaxcade.handlers.rollout import Rollout
from jaxcade.handlers.state.bulk import Bulk
from jaxcade.memory_limit import memory_limit
from jaxcade.networks.losses.returns import Batch, n_step_return
from jaxcade.networks.types import Array, Numeric, Saved, Tree

_COLUMNS = {
    "actions": np.int32,
    "rewards": np.float32,
    "terminal": bool,
    "_back": np.int32,
    "_ahead": np.int32,
}
_NONE = -1
_ROUNDS_BEFORE_SEARCH = 100


class DataSet:
    """This replay is a ring of `max_steps` entries, whose memory is committed as it fills.

    Args:
        rng: Draws the batches.
        phi_length: Frames in a stack. Those from before an episode's start read as zero.
        frame: An example of any other kind of observation than a uint8 (height, width) frame.
        bursts: Each observation is a whole stack of floats from 0 to 1. They are kept as bytes.
        action: An example of any other kind of action than an index.
    """

    actions: np.ndarray
    rewards: np.ndarray
    terminal: np.ndarray
    _back: np.ndarray
    """This says how many slots back the episode's previous entry is; 0 at its start."""
    _ahead: np.ndarray
    """This says how many slots ahead the episode's next entry is; 0 where there is none, or none yet."""

    def __init__(
        self,
        width: int,
        height: int,
        rng: np.random.RandomState,
        max_steps: int = 1000,
        phi_length: int = 4,
        *,
        frame: Observation = None,
        bursts: bool = False,
        action: np.ndarray | None = None,
    ) -> None:
        self.width, self.height, self.rng = width, height, rng
        self.max_steps, self.phi_length = int(max_steps), int(phi_length)
        if self.max_steps < 1 or self.phi_length < 1:
            raise ValueError(f"max_steps and phi_length must be at least 1, not {max_steps} and {phi_length}")
        frame = np.zeros((height, width), np.uint8) if frame is None else frame
        self.bursts, self._frame = bursts, frame
        frame = _to_bytes(frame) if bursts else frame
        check_fits_in_memory(self.max_steps, frame)
        self.imgs = jax.tree.map(lambda part: np.zeros((self.max_steps, *part.shape), part.dtype), frame)
        for name, dtype in _COLUMNS.items():
            setattr(self, name, np.zeros(self.max_steps, dtype))
        if action is not None:
            self.actions = np.zeros((self.max_steps, *action.shape), action.dtype)
        self._written = 0
        self._tails = np.full(1, _NONE)
        """This holds, for each environment, the number of the newest entry of its open episode."""

    @property
    def size(self) -> int:
        return min(self._written, self.max_steps)

    @property
    def top(self) -> int:
        """Returns the next slot to write."""
        return self._written % self.max_steps

    @property
    def bottom(self) -> int:
        """Returns the slot of the oldest entry."""
        return (self._written - self.size) % self.max_steps

    def __len__(self) -> int:
        return max(0, self.size - self.phi_length)

    # Writing

    def add_rollout(self, rollout: Rollout) -> None:
        """Stores a rollout's steps.

        A lost life ends the return but not the stack. A truncated episode's last frame takes an entry.
        """
        lanes = np.arange(rollout.action.shape[1])
        if len(lanes) != len(self._tails):
            self._tails = np.full(len(lanes), _NONE)
        for t in range(len(rollout.action)):
            valid, cut = rollout.valid[t], rollout.truncated[t]
            self._tails[rollout.first[t]] = _NONE
            terminal = rollout.terminated[t] | rollout.life_lost[t]
            frames = _rows(rollout.observation, (t, valid))
            self._append(lanes[valid], frames, rollout.action[t, valid], rollout.reward[t, valid], terminal[valid])
            if cut.any():
                self._append(lanes[cut], _rows(rollout.successor, (t, cut)))
            self._tails[rollout.terminated[t] | cut] = _NONE

    def add_game(self, game: Rollout) -> None:
        """Stores a whole episode of one environment at once. Its last frame takes an entry."""
        steps = len(game.action)
        slots = (self._written + np.arange(steps + 1)) % self.max_steps
        frames = jax.tree.map(lambda old, new: np.concatenate([old[:, 0], new[-1]]), game.observation, game.successor)
        outcomes = game.action, game.reward, game.terminated | game.life_lost
        self._store(
            slots, frames, *(np.append(np.asarray(column)[:, 0], np.zeros_like(column[0]), 0) for column in outcomes)
        )
        self._back[slots], self._ahead[slots] = np.arange(steps + 1) > 0, np.arange(steps + 1) < steps
        self._written += steps + 1

    def add_sample(self, img: Observation, action: int, reward: float, terminal: bool) -> None:
        """Stores a frame, the index chosen on it, the reward that followed and whether the episode ended."""
        self._append(np.zeros(1, int), self._one(img), action, reward)
        if terminal:
            self.add_terminal()

    def add_terminal(self) -> None:
        """Marks the newest entry as the end of its episode, unless that has already ended or been cut."""
        self.end_return()
        self.add_cut()

    def end_return(self) -> None:
        """Marks the open episode's newest entry as terminal, but lets the episode go on."""
        if self._tails[0] != _NONE:
            self.terminal[self._tails[0] % self.max_steps] = True

    def add_cut(self, last_img: Observation = None) -> None:
        """Closes the open episode without ending it: returns will bootstrap from its last frame."""
        if last_img is not None and self._tails[0] != _NONE:
            self._append(np.zeros(1, int), self._one(last_img))
        self._tails[0] = _NONE

    def _append(
        self,
        lanes: np.ndarray,
        frames: Observation,
        action: Numeric = 0,
        reward: Numeric = 0,
        terminal: Numeric = False,
    ) -> None:
        numbers, tails = self._written + np.arange(len(lanes)), self._tails[lanes]
        slots = numbers % self.max_steps
        self._store(slots, frames, action, reward, terminal)
        gaps = np.where(tails == _NONE, 0, numbers - tails)
        self._back[slots], self._ahead[slots] = gaps, 0
        self._written += len(lanes)
        kept = tails >= self._written - self.size
        self._ahead[tails[kept] % self.max_steps] = gaps[kept]
        self._tails[lanes] = numbers

    def _store(
        self, slots: np.ndarray, frames: Observation, action: Numeric, reward: Numeric, terminal: Numeric
    ) -> None:
        frames = _to_bytes(frames) if self.bursts else frames
        for store, part in zip(jax.tree.leaves(self.imgs), jax.tree.leaves(frames), strict=True):
            store[slots] = part
        self.actions[slots], self.rewards[slots], self.terminal[slots] = action, reward, terminal

    def _one(self, img: Observation) -> Observation:
        def as_batch(store: np.ndarray, part: Array) -> np.ndarray:
            if np.shape(part) not in (store.shape[1:], (1, *store.shape[1:])):
                raise ValueError(f"this replay holds frames of shape {store.shape[1:]}, not {np.shape(part)}")
            return np.reshape(part, (1, *store.shape[1:]))

        return jax.tree.map(as_batch, self.imgs, img)

    # Reading. An entry's *number* counts all entries ever written; its slot is that modulo `max_steps`.

    def phi(self, img: Observation) -> Observation:
        """Returns the stack to act on: the open episode's newest frames, then `img`. Stores nothing."""
        if self.bursts:
            return self._one(img)[0]
        history = self._stacks(self._history(self._tails[:1]))
        return jax.tree.map(
            lambda old, new: np.concatenate([old[0, 1:], new], dtype=np.float32), history, self._one(img)
        )

    def last_phi(self) -> Observation:
        """Returns the stack of the newest entry."""
        return _rows(self._stacks(self._history(np.array([self._written - 1]))), 0)

    def sample(self, batch_size: int, n_step: int = 1, discount: float = 0.99) -> Batch:
        """Draws a batch uniformly from all steps whose outcome is known.

        A window stops early where its episode does.
        """
        return self._batch(self._draw(batch_size, self._oldest, self._written, self._is_usable), n_step, discount)

    def _batch(self, numbers: np.ndarray, n_step: int, discount: float) -> Batch:
        returns, discounts, ends = self._windows(numbers, n_step, discount)
        states, next_states = self.stacks_at(numbers), self.stacks_at(ends)
        return Batch(states, self.actions[numbers % self.max_steps], returns, discounts, next_states)

    def _windows(self, numbers: np.ndarray, n_step: int, discount: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Returns each window's return, the weight of the value at its end, and the entry there."""
        walk = np.empty((n_step + 1, len(numbers)), int)
        walk[0] = numbers
        for step in range(n_step):
            slots = walk[step] % self.max_steps
            walk[step + 1] = walk[step] + self._ahead[slots] * ~self.terminal[slots]
        # A walk stays on the entry where it stops. That entry is a step of the window only if terminal.
        slots = walk[:-1].T % self.max_steps
        used = self._has_outcome(slots)
        used[:, 1:] &= (walk[1:-1] > walk[:-2]).T
        returns, discounts = n_step_return(self.rewards[slots], used, self.terminal[slots[:, -1]], discount)
        return np.asarray(returns, np.float32), np.asarray(discounts, np.float32), walk[-1]

    def random_batch(self, batch_size: int) -> tuple[Tree, np.ndarray, np.ndarray, Tree, np.ndarray]:
        """Draws a legacy batch of (states, actions, rewards, next_states, terminal), from full stacks only."""

        def is_full(numbers: np.ndarray) -> np.ndarray:
            history = self._history(numbers)
            spans_ending = self.terminal[history[:, :-1] % self.max_steps].any(1)
            return self._is_usable(numbers) & (history[:, 0] != _NONE) & ~spans_ending

        numbers = self._draw(batch_size, self._oldest + self.phi_length - 1, self._written - 1, is_full)
        slots, history = numbers % self.max_steps, self._history(numbers)
        following = np.column_stack([history[:, 1:], numbers + np.maximum(self._ahead[slots], 1)])
        states, next_states = self._stacks(history), self._stacks(following)
        return states, self.actions[slots], self.rewards[slots], next_states, self.terminal[slots]

    def games(self) -> tuple[np.ndarray, np.ndarray]:
        """Returns the slots where games start, and for each slot whether it is a step that has an outcome."""
        is_step = self._has_outcome(np.arange(self.size))
        return np.flatnonzero(is_step & (self._back[: self.size] == 0)), is_step

    def stacks_at(self, numbers: np.ndarray) -> Observation:
        return self._stacks(self._history(numbers))

    def can_sample(self) -> bool:
        recent = np.arange(max(self._oldest, self._written - 2 * len(self._tails) - 1), self._written)
        return bool(self._is_usable(recent).any() or self._is_usable(np.arange(self._oldest, self._written)).any())

    def frames(self, most: int) -> Observation:
        """Returns up to `most` single frames, spread over the ring."""
        frames = _rows(self.imgs, np.linspace(0, self.size - 1, min(most, self.size), dtype=int))
        return _to_floats(frames[:, -1]) if self.bursts else frames

    def blank(self) -> Observation:
        """Returns an observation of zeros."""
        return jax.tree.map(np.zeros_like, self._frame)

    @property
    def _oldest(self) -> int:
        return self._written - self.size

    def _draw(self, count: int, low: int, high: int, accept: Callable) -> np.ndarray:
        drawn = np.empty(0, int)
        for _ in range(_ROUNDS_BEFORE_SEARCH if low < high else 0):
            candidates = self.rng.randint(low, high, count - len(drawn))
            drawn = np.append(drawn, candidates[accept(candidates)])
            if len(drawn) == count:
                return drawn
        everything = np.arange(low, high)
        usable = everything[accept(everything)]
        if not len(usable):
            raise ValueError(f"none of the {self.size} stored steps can be sampled yet; add more first")
        return np.append(drawn, self.rng.choice(usable, count - len(drawn)))

    def _has_outcome(self, slots: np.ndarray) -> np.ndarray:
        return (self._ahead[slots] > 0) | self.terminal[slots]

    def _is_usable(self, numbers: np.ndarray) -> np.ndarray:
        history = self._history(numbers)
        intact = ((history == _NONE) | (history >= self._oldest)).all(1)
        return intact & self._has_outcome(numbers % self.max_steps)

    def _history(self, numbers: np.ndarray) -> np.ndarray:
        """Returns the entries of each stack as (B, phi_length), oldest first, with none before the episode's start."""
        history = np.empty((len(numbers), self.phi_length), int)
        history[:, -1] = numbers
        for depth in range(self.phi_length - 1, 0, -1):
            later = history[:, depth]
            back = self._back[later % self.max_steps]
            history[:, depth - 1] = np.where((later >= self._oldest) & (back > 0), later - back, _NONE)
        return history

    def _stacks(self, history: np.ndarray) -> Observation:
        slots, blank = history % self.max_steps, history < self._oldest

        def gather(store: np.ndarray) -> np.ndarray:
            stacks = store.take(slots, 0)
            stacks[blank] = 0
            return _to_floats(stacks[:, 0]) if self.bursts else stacks

        return jax.tree.map(gather, self.imgs)

    # State

    def get_state(self) -> Saved:
        """Returns the replay's state with views of the filled part, not copies: use them before adding more."""
        return {
            **jax.tree.map(Bulk, self._filled()),
            "max_steps": self.max_steps,
            "written": self._written,
            "tails": self._tails.copy(),
            "rng": stream_state(self.rng),
        }

    def set_state(self, state: Saved) -> None:
        if state["max_steps"] != self.max_steps:
            raise ValueError(f"this state is from a replay of {state['max_steps']:,} steps, not {self.max_steps:,}")
        self._written, self._tails = state["written"], np.array(state["tails"])
        for name, filled in self._filled().items():
            jax.tree.map(lambda saved, out: saved.copy_to(out), state[name], filled)
        self.rng.set_state(state["rng"])

    def _filled(self) -> Saved:
        return {name: _rows(getattr(self, name), slice(self.size)) for name in ("imgs", *_COLUMNS)}


def _rows(arrays: Tree, index: Numeric | slice | tuple) -> Tree:
    return jax.tree.map(lambda array: array[index], arrays)


def _to_bytes(frames: np.ndarray) -> np.ndarray:
    return (frames if frames.dtype.kind in "iu" else np.rint(frames * 255)).astype(np.uint8)


def _to_floats(frames: np.ndarray) -> np.ndarray:
    return frames / np.float32(255)


def check_fits_in_memory(max_steps: int, frame: Observation) -> None:
    step_bytes = sum(part.nbytes for part in jax.tree.leaves(frame))
    step_bytes += sum(np.dtype(dtype).itemsize for dtype in _COLUMNS.values())
    if max_steps * step_bytes > (limit := memory_limit()):
        raise ValueError(
            f"a replay of {max_steps:,} steps needs {max_steps * step_bytes / 1e9:,.1f} GB, and this machine has "
            f"{limit / 1e9:.1f} GB of memory. Lower replay_capacity to {limit // 2 // step_bytes:,} or so."
        )
