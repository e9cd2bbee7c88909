"""`TrainHandler`: the legacy library's first update, whose targets are worked out on the host."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from jaxcade.handlers.legacy.experience import Experience, PrioritizedExperienceHandler
from jaxcade.handlers.recent_list import RecentList
from jaxcade.networks.losses.equations import bootstrap


class TrainHandler:
    """A train handler makes the legacy library's first kind of update, with targets from the host.

    Each method makes one update through `train(states, truth, mask)`, or none while the replay is too small.
    """

    def __init__(self, mini_batch: int, num_actions: int, dtype: DTypeLike = np.float32) -> None:
        self.mini_batch, self.num_actions, self.dtype = int(mini_batch), int(num_actions), dtype
        if min(self.mini_batch, self.num_actions) < 1:
            raise ValueError(f"mini_batch and num_actions must be at least 1, not {mini_batch} and {num_actions}")
        self.costList = RecentList()

    def train_prioritized(self, exp_handler: PrioritizedExperienceHandler, discount: float, cnn: Any) -> None:
        """Learns from the highest priorities, and puts them back with their absolute TD errors."""
        states, actions, rewards, successors, terminal, inds = exp_handler.get_prioritized_experience(self.mini_batch)
        if states is not None:
            targets = bootstrap(rewards, discount * (1 - terminal), np.max(cnn.get_output(successors), 1))
            exp_handler.set_new_td_errors(self._train(cnn, states, actions, targets), inds)

    def train_qlearn(
        self, get_experience_fn: Callable[[int], Experience], q_fn: Callable[[Any, Any], Any], learner: Any
    ) -> None:
        """Makes one update of Q-learning on a batch from `get_experience_fn`.

        `q_fn(state_tp1s, terminal)` gives what follows each reward, discounted. `learner` is the network.
        """
        states, actions, rewards, successors, terminal, *_ = get_experience_fn(self.mini_batch)
        if states is not None:
            self._train(learner, states, actions, np.ravel(rewards) + np.ravel(q_fn(successors, terminal)))

    def _train(self, cnn: Any, states: Any, actions: np.ndarray, targets: Any) -> np.ndarray:
        """Makes one update toward the targets, and returns the sizes of the errors from before it."""
        mask = np.eye(self.num_actions, dtype=self.dtype)[actions]
        loss, values = cnn.train(states, mask * np.asarray(targets, self.dtype)[:, None], mask)
        self.costList.append(loss)
        return np.abs(targets - (values * mask).sum(1))
