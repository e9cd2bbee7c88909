"""`AsyncTargetLearner`: asynchronous one-step and n-step Q-learning (Mnih and others, 2016)."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from jaxcade.envs.spec import Observation
from jaxcade.handlers import ActionHandler
from jaxcade.handlers.random_streams import new_stream
from jaxcade.learners.async_settings import AsyncQSettings
from jaxcade.learners.bases.asynchronous import AsyncLearner
from jaxcade.learners.bases.base import also_batched
from jaxcade.networks.algorithms.segment import Segment
from jaxcade.networks.async_cnn import AsyncTargetCNN, AsyncTargetCNNNstep

_FINAL_EPSILON_CHANCES = 0.4, 0.3, 0.3
_LEGACY_EPSILON_FRAMES = 4_000_000


class AsyncTargetLearner(AsyncLearner):
    """Explores with a final epsilon of its own, and bootstraps from a target that all workers refresh together.

    With no `settings`, an `AsyncTargetCNN` learns from one step, and an `AsyncTargetCNNNstep` from
    `async_update_step`.
    """

    settings_class: Any = AsyncQSettings
    network_class = AsyncTargetCNNNstep
    settings: AsyncQSettings

    def __init__(
        self,
        num_actions: int,
        initial_cnn_values: Sequence[Any] | None,
        cnn_partial: Callable[[], Any],
        pipe: Any,
        skip_frame: int = 4,
        phi_length: int = 4,
        async_update_step: int = 5,
        target_update_frames: int = 40_000,
        *,
        settings: AsyncQSettings | None = None,
    ) -> None:
        arguments = num_actions, initial_cnn_values, cnn_partial, pipe, skip_frame, phi_length, async_update_step
        super().__init__(*arguments, settings=settings)
        if settings is None:
            n_step = 1 if isinstance(self.cnn, AsyncTargetCNN) else async_update_step
            self.settings = self.settings.replace(
                n_step=n_step, epsilon_steps=_LEGACY_EPSILON_FRAMES // self.skip_frame
            )
            self._take_stream(self.rng)
        elif self.cnn.settings.noisy:
            raise ValueError("asynchronous Q-learning cannot train noisy layers; use these weights with dqn")
        self.target_update_frames = settings.target_period_steps * self.skip_frame if settings else target_update_frames
        self.target_update_count = 0
        self.cnn.set_target_parameters(self.cnn.get_parameters())

    def accumulate(self, segment: Segment) -> dict[str, float]:
        figures = self.cnn.accumulate_segment(segment, self.settings.n_step)
        return figures | {"epsilon": float(self.action_handler.curr_rand_val)}

    def update_global_vars(self, global_vars: dict[str, Any]) -> None:
        self.action_handler.anneal_to(global_vars["counter"])
        if self.check_update_target(global_vars["counter"]):
            self.cnn.set_target_parameters(self.cnn.get_parameters())
            self.cnn.target_copies += 1

    def check_update_target(self, total_frames_count: int) -> bool:
        """Whether a period has begun since this was last true. It copies nothing."""
        if total_frames_count < self.target_update_count * self.target_update_frames:
            return False
        self.target_update_count = int(total_frames_count // self.target_update_frames) + 1
        return True

    @also_batched
    def get_action(self, frame_buffer: np.ndarray) -> np.ndarray:
        """The value of each action."""
        return self.cnn.get_output(frame_buffer)[0]

    @also_batched
    def get_game_action(self, frame_buffer: Any = None) -> Any:
        """The callbacks keep their own frames."""
        if self._is_in_a_game or frame_buffer is None:
            return super().get_game_action()
        explores, action = self.action_handler.get_random()
        if explores:
            return action
        return self.action_handler.action_vect_to_game_action(self.get_action(frame_buffer), random=False)

    def _decide(self, memory: Any, observation: Observation, first: np.ndarray) -> tuple[np.ndarray, Any]:
        values, stacks = self.cnn.observe(memory[0], observation, first)
        return self.action_handler.get_actions(values), (stacks, None)

    def _new_action_handler(self, rng: np.random.RandomState) -> ActionHandler:
        usual = self.settings.epsilon_end
        end = float(rng.choice([usual, usual / 10, min(usual * 5, 1)], p=_FINAL_EPSILON_CHANCES))
        return ActionHandler((1, end, self.settings.epsilon_steps * self.skip_frame), rng=new_stream(rng))

    def metrics(self) -> dict[str, float | None]:
        """`epsilon` is a mean over the workers."""
        return super().metrics() | {"target_copies": self.cnn.target_copies}

    def get_state(self) -> dict[str, Any]:
        return super().get_state() | {"target_update_count": self.target_update_count}

    def set_state(self, state: dict[str, Any]) -> None:
        super().set_state(state)
        self.target_update_count = state["target_update_count"]
