"""Asynchronous one-step and n-step Q-learning (Mnih and others, 2016), and `AsyncTargetLearner`, which holds it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from jaxcade.envs.spec import Observation
from jaxcade.handlers import ActionHandler
from jaxcade.handlers.algorithm import Policy, State
from jaxcade.handlers.exploration import Exploration
from jaxcade.handlers.random_streams import new_stream
from jaxcade.learners.asynchronous import AsyncAlgorithm, AsyncLearner
from jaxcade.learners.dqn import td_gradients
from jaxcade.learners.settings.asynchronous import AsyncQSettings
from jaxcade.networks.async_cnn import UNHALVED, AsyncTargetCNN, AsyncTargetCNNNstep
from jaxcade.networks.losses.segment import Segment, merge_time
from jaxcade.networks.optimizer import Gradients
from jaxcade.networks.policy import observe
from jaxcade.networks.types import Array, Key, Metrics, Numeric, Part, Saved, Tree

_FINAL_EPSILON_CHANCES = 0.4, 0.3, 0.3
_LEGACY_EPSILON_FRAMES = 4_000_000


@dataclass(frozen=True, kw_only=True)
class AsyncQ(AsyncAlgorithm):
    """Asynchronous Q-learning regresses action values on n-step returns, by DQN's loss summed over time."""

    exploration: Exploration

    def act(self, policy: Policy, memory: Tree, observation: Observation, first: Array, key: Key) -> tuple[Tree, ...]:
        values, stacks = observe(self.network, policy.variables, memory[0], observation, first)
        return self.exploration(values, policy.steps, key), (stacks, None), memory

    def gradients(self, state: State, segment: Segment, key: Key) -> tuple[Gradients, Metrics]:
        now, weights = self.now(state), UNHALVED * len(segment.valid) * merge_time(segment.valid)
        batch = segment.n_step_batch(now.n_step, now.discount)
        gradients, metrics = td_gradients(self.optimizer, state.network, batch, weights, key, now.hyperparameters)
        return gradients, {"loss": metrics["loss"]}

    def after_steps(self, state: State, before: Numeric) -> State:
        period = self.settings.target_period_steps
        return state.changed(network=state.network.with_target_if(state.steps // period > before // period))


class AsyncTargetLearner(AsyncLearner):
    """This learner explores with its own final epsilon, and bootstraps from a target that workers refresh together.

    With no `settings`, an `AsyncTargetCNN` learns from one step, and an `AsyncTargetCNNNstep` from
    `async_update_step`.
    """

    settings_class = AsyncQSettings
    model_class = AsyncTargetCNNNstep
    algorithm_class = AsyncQ

    def __init__(
        self,
        num_actions: int,
        initial_cnn_values: Sequence[Array] | None,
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
            self._holder.settings = self.settings.replace(
                n_step=n_step, epsilon_steps=_LEGACY_EPSILON_FRAMES // self.skip_frame
            )
            self._take_stream(self.rng)
        elif self.cnn.settings.noisy:
            raise ValueError("asynchronous Q-learning cannot train noisy layers; use these weights with dqn")
        self.target_update_frames = settings.target_period_steps * self.skip_frame if settings else target_update_frames
        self.target_update_count = 0
        self.cnn.set_target_parameters(self.cnn.get_parameters())

    def _reported(self, metrics: Metrics) -> Saved:
        return super()._reported(metrics) | {"epsilon": float(self.action_handler.curr_rand_val)}

    def update_global_vars(self, global_vars: Saved) -> None:
        """Anneals epsilon to the `counter` of all workers' frames, and refreshes the target if that is due."""
        self._count_frames(global_vars["counter"])  # a script's own episode calls only this method
        self.action_handler.anneal_to(global_vars["counter"])
        self.check_update_target(global_vars["counter"])

    def check_update_target(self, total_frames_count: int) -> bool:
        """Returns whether a new target period has begun since this last returned true. It copies no weights."""
        if total_frames_count < self.target_update_count * self.target_update_frames:
            return False
        self.target_update_count = int(total_frames_count // self.target_update_frames) + 1
        return True

    def get_action(self, frame_buffer: np.ndarray) -> np.ndarray:
        """Returns the value of each action."""
        return self.cnn.get_output(frame_buffer)[0]

    def get_game_action(self, frame_buffer: np.ndarray) -> np.integer | None:
        explores, action = self.action_handler.get_random()
        if explores:
            return action
        return self.action_handler.action_vect_to_game_action(self.get_action(frame_buffer), random=False)

    def parts(self) -> dict[str, Part]:
        frames = int(self._holder.state.steps) * self.skip_frame if self._holder.state else 0
        return {"exploration": self.action_handler.as_pure(frames, counts_per_step=self.skip_frame)}

    def _host_parts(self) -> dict[str, Part]:
        return self.parts()

    def _change(self, settings: AsyncQSettings, changes: dict[str, Any]) -> None:
        super()._change(settings, changes)
        if "target_period_steps" in changes:
            self.target_update_frames = settings.target_period_steps * self.skip_frame
            self.target_update_count = self.global_vars()["counter"] // self.target_update_frames + 1

    def _set_by_hand(self) -> dict[str, Any]:
        return super()._set_by_hand() | {"target_period_steps": max(1, self.target_update_frames // self.skip_frame)}

    def _new_action_handler(self, rng: np.random.RandomState) -> ActionHandler:
        usual = self.settings.epsilon_end
        end = float(rng.choice([usual, usual / 10, min(usual * 5, 1)], p=_FINAL_EPSILON_CHANCES))
        return ActionHandler((1, end, self.settings.epsilon_steps * self.skip_frame), rng=new_stream(rng))

    def metrics(self) -> dict[str, float | None]:
        """Returns metrics for a log, in which `epsilon` is a mean over the workers."""
        return (
            {"epsilon": float(self.action_handler.curr_rand_val)}
            | super().metrics()
            | {"target_copies": self.target_update_count}
        )

    def get_state(self) -> Saved:
        return super().get_state() | {"target_update_count": self.target_update_count}

    def set_state(self, state: Saved) -> None:
        super().set_state(state)
        self.target_update_count = state["target_update_count"]
