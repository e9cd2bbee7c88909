"""`AsyncA3CLearner`: asynchronous advantage actor-critic (Mnih and others, 2016)."""

from typing import Any

import numpy as np

from jaxcade.envs.spec import Observation
from jaxcade.learners.async_settings import A3CSettings
from jaxcade.learners.bases.asynchronous import AsyncLearner
from jaxcade.learners.bases.base import also_batched
from jaxcade.networks.algorithms.segment import Segment
from jaxcade.networks.async_cnn import AsyncA3CCNN


class AsyncA3CLearner(AsyncLearner):
    """Samples its policy, and follows the policy gradient. `cnn_partial` builds an `AsyncA3CCNN`."""

    settings_class: Any = A3CSettings
    network_class = AsyncA3CCNN

    def accumulate(self, segment: Segment) -> dict[str, float]:
        return self.cnn.accumulate_segment(segment)

    @also_batched
    def get_action(self, frame_buffer: np.ndarray) -> np.ndarray:
        """The chance of each action."""
        return self.cnn.get_policy_output(frame_buffer)[0]

    @also_batched
    def get_game_action(self, frame_buffer: Any = None, greedy: bool = False) -> np.integer:
        """A draw from the policy, or with `greedy` its likeliest action. The callbacks keep their own frames."""
        if self._is_in_a_game or frame_buffer is None:
            return super().get_game_action()
        with np.errstate(divide="ignore"):
            logits = np.log(self.get_action(frame_buffer))
        return self.action_handler.action_vect_to_game_action(logits if greedy else self.action_handler.jitter(logits))

    def _decide(self, memory: Any, observation: Observation, first: np.ndarray) -> tuple[np.ndarray, Any]:
        logits, memory = self.cnn.observe(memory, observation, first)
        return self.action_handler.get_actions(self.action_handler.jitter(logits)), memory

    def _blank_cell(self, num_envs: int) -> Any:
        return self.cnn.blank_cell(num_envs)
