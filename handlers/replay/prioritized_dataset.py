"""Proportional prioritized replay (Schaul et al., 2016), on `DataSet`'s ring of frames."""

from typing import Any

import jax
import numpy as np
from numpy.typing import ArrayLike

from jaxcade.envs.spec import Observation
from jaxcade.handlers.legacy.experience import PrioritizedExperienceHandler
from jaxcade.handlers.replay.dataset import DataSet
from jaxcade.handlers.replay.sum_tree import SumTree
from jaxcade.handlers.rollout import Rollout
from jaxcade.networks.losses.equations import bootstrap
from jaxcade.networks.losses.returns import Batch
from jaxcade.networks.types import Saved

_ESTIMATES_AT_ONCE = 32


class PrioritizedDataSet(DataSet, PrioritizedExperienceHandler):
    """This replay samples by priority, and each entry starts at the highest priority so far.

    `tree` holds just the entries that `DataSet` could sample. It takes `DataSet`'s arguments, and `alpha`: 0 samples
    uniformly, and 1 in proportion to the errors.
    """

    def __init__(self, *arguments: Any, alpha: float = 0.6, **options: Any) -> None:
        DataSet.__init__(self, *arguments, **options)
        self.alpha, self.max_len = alpha, self.max_steps
        self.tree = SumTree(self.max_steps)
        self._highest = 1.0
        self._values = np.zeros((self.max_steps, 2), np.float32)
        """These are the values that acting gave each entry's action and its best one, or NaN where they are unknown."""
        self._estimated = 0
        """This is the number of the first entry that `estimate_errors` has not looked at."""

    def sample_by_priority(
        self, batch_size: int, n_step: int = 1, discount: float = 0.99, beta: float = 1.0
    ) -> tuple[Batch, np.ndarray, np.ndarray]:
        """Returns a batch, its importance weights, and its slots for `set_new_td_errors`.

        Each row is drawn from its own equal share of the total priority. A weight is (N * P) ** -beta over
        the batch's largest, so N and the total cancel.
        """
        if not (total := self.tree.total):
            raise ValueError(f"none of the {self.size} stored steps can be sampled yet; add more first")
        slots = self.tree.find((np.arange(batch_size) + self.rng.random_sample(batch_size)) * total / batch_size)
        priorities = self.tree.priorities[slots]
        weights = ((priorities / priorities.min()) ** -beta).astype(np.float32)
        return self._batch(self._numbers(slots), n_step, discount), weights, slots

    def set_new_td_errors(self, td_errors: ArrayLike, state_inds: ArrayLike) -> None:
        """Sets the priorities of some slots from their TD errors.

        Call it before adding more, which could give those slots to other entries.
        """
        super().set_new_td_errors(td_errors, state_inds)
        self._highest = float(self.tree.priorities[np.asarray(state_inds, int)].max(initial=self._highest))

    def note_values(self, rollout: Rollout, values: np.ndarray) -> None:
        """Takes the (N, A) action values behind the last step of the rollout that was just added."""
        valid, actions = rollout.valid[-1], rollout.action[-1]
        numbers = self._written - rollout.truncated[-1].sum() - np.arange(int(valid.sum()), 0, -1)
        self._values[numbers % self.max_steps] = np.stack([values[valid, actions[valid]], values[valid].max(1)], 1)

    def estimate_errors(self, n_step: int, discount: float, reward_unit: float = 1.0) -> None:
        """Prioritizes the entries whose windows have filled by their noted values (Horgan et al., 2018)."""
        numbers = np.arange(max(self._estimated, self._oldest), self._written - n_step * len(self._tails))
        if len(numbers) < _ESTIMATES_AT_ONCE:
            return
        self._estimated, slots = int(numbers[-1]) + 1, numbers % self.max_steps
        returns, discounts, ends = self._windows(numbers, n_step, discount)
        returns = returns / reward_unit
        errors = bootstrap(returns, discounts, self._values[ends % self.max_steps, 1]) - self._values[slots, 0]
        known = np.isfinite(errors) & (self.tree.priorities[slots] > 0)
        self.set_new_td_errors(np.abs(errors[known]), slots[known])

    def end_return(self) -> None:
        super().end_return()
        self._admit(self._tails[:1])

    def add_game(self, game: Rollout) -> None:
        numbers = self._make_room(len(game.action) + 1)
        super().add_game(game)
        self._admit(numbers)

    def _append(self, lanes: np.ndarray, frames: Observation, *outcome: Any) -> None:
        tails, numbers = self._tails[lanes], self._make_room(len(lanes))
        super()._append(lanes, frames, *outcome)
        self._admit(np.concatenate([tails, numbers]))

    def _make_room(self, count: int) -> np.ndarray:
        """Makes room for the next entries, and returns their numbers.

        The entries that they overwrite leave the tree, as do those whose stacks hold an overwritten one.
        """
        numbers = self._written + np.arange(count)
        lost = [numbers[numbers >= self.max_steps] % self.max_steps]
        for _ in range(self.phi_length - 1):
            lost.append((lost[-1] + self._ahead[lost[-1]]) % self.max_steps)
        self.tree.set(np.concatenate(lost), 0)
        self._values[numbers % self.max_steps] = np.nan
        return numbers

    def _admit(self, numbers: np.ndarray) -> None:
        numbers = numbers[numbers >= self._oldest]
        slots = numbers[self._is_usable(numbers)] % self.max_steps
        self.tree.set(slots[self.tree.priorities[slots] == 0], self._highest)

    def _numbers(self, slots: np.ndarray) -> np.ndarray:
        return self._oldest + (slots - self._oldest) % self.max_steps

    def _allows(self, errors: np.ndarray) -> bool:
        return bool(np.isfinite(errors).all())

    # The legacy methods, on the same entries

    @property
    def states(self) -> Observation:
        return jax.tree.map(lambda store: store[: self.size], self.imgs)

    @property
    def term_states(self) -> set[int]:  # type: ignore[override]
        return set(np.flatnonzero(self.terminal).tolist())

    def add_experience(self, state: Any, action: int, reward: float) -> None:
        self.add_sample(state if self.bursts else state[-1], action, reward, False)

    def trim(self) -> None:
        """Does nothing, as the ring never outgrows its capacity."""

    def _random_inds(self, count: int) -> np.ndarray:
        return self._draw(count, self._oldest, self._written, self._is_usable) % self.max_steps

    def _transitions(self, inds: np.ndarray) -> tuple[Any, ...]:
        batch = self._batch(self._numbers(inds), 1, 1.0)
        return batch.states, batch.actions, batch.returns, batch.next_states, self.terminal[inds]

    # State

    def get_state(self) -> Saved:
        own = {"tree": self.tree.get_state(), "highest": self._highest, "estimated": self._estimated}
        return super().get_state() | own

    def _filled(self) -> Saved:
        return super()._filled() | {"_values": self._values[: self.size]}

    def set_state(self, state: Saved) -> None:
        super().set_state(state)
        self.tree.set_state(state["tree"])
        self._highest, self._estimated = state["highest"], state["estimated"]
