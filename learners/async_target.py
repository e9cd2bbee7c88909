"""Asynchronous one-step and n-step Q-learning (Mnih and others, 2016), and `AsyncTargetLearner`, which holds it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from jaxcade.envs.spec import Observation
from jaxcade.handlers import ActionHandler, Rollout
from jaxcade.handlers.algorithm import Algorithm, Policy, State
from jaxcade.handlers.random_streams import new_stream
from jaxcade.learners.a3c import A3C
from jaxcade.learners.settings.asynchronous import AsyncQSettings
from jaxcade.learners.shell import views
from jaxcade.learners.shell.asynchronous import AsyncLearner
from jaxcade.networks.algorithms.descent import when
from jaxcade.networks.algorithms.segment import Segment
from jaxcade.networks.async_cnn import AsyncTargetCNN, AsyncTargetCNNNstep
from jaxcade.networks.policy import observe
from jaxcade.networks.types import Array, Key, Part, Saved, Tree

_FINAL_EPSILON_CHANCES = 0.4, 0.3, 0.3
_LEGACY_EPSILON_FRAMES = 4_000_000


@dataclass(frozen=True, kw_only=True)
class AsyncQ(A3C):
    """A3C's update with the gradients of n-step Q-learning, and a target network."""

    metric_names = Algorithm.metric_names

    def act(self, policy: Policy, memory: Tree, observation: Observation, first: Array, key: Key) -> tuple[Tree, ...]:
        values, stacks = observe(self.descent.network, policy.variables, memory[0], observation, first)
        return self.exploration(values, policy.steps, key), (stacks, None), memory

    def learn(self, state: State, rollout: Rollout, key: Key) -> State:
        new, period = super().learn(state, rollout, key), self.settings.target_period_steps
        target = when(new.steps // period > state.steps // period, lambda _: new.network.params, new.network.target)
        return new.changed(network=new.network._replace(target=target))


class AsyncTargetLearner(AsyncLearner):
    """Explores with a final epsilon of its own, and bootstraps from a target that all workers refresh together.

    With no `settings`, an `AsyncTargetCNN` learns from one step, and an `AsyncTargetCNNNstep` from
    `async_update_step`.
    """

    settings_class: Any = AsyncQSettings
    network_class = AsyncTargetCNNNstep
    algorithm_class = AsyncQ
    _host_only = (*AsyncLearner._host_only, "check_update_target")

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
            self._settings = self.settings.replace(
                n_step=n_step, epsilon_steps=_LEGACY_EPSILON_FRAMES // self.skip_frame
            )
            self._take_stream(self.rng)
        elif self.cnn.settings.noisy:
            raise ValueError("asynchronous Q-learning cannot train noisy layers; use these weights with dqn")
        self.target_update_frames = settings.target_period_steps * self.skip_frame if settings else target_update_frames
        self.target_update_count = 0
        self.cnn.set_target_parameters(self.cnn.get_parameters())

    def accumulate(self, segment: Segment) -> dict[str, float]:
        figures = self.cnn.accumulate_segment(segment, self.cnn.numbers.get("n_step", self.settings.n_step))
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

    def get_action(self, frame_buffer: np.ndarray) -> np.ndarray:
        """The value of each action."""
        return self.cnn.get_output(frame_buffer)[0]

    def get_game_action(self, frame_buffer: Any = None) -> Any:
        """The callbacks keep their own frames."""
        if self._is_in_a_game or frame_buffer is None:
            return super().get_game_action()
        explores, action = self.action_handler.get_random()
        if explores:
            return action
        return self.action_handler.action_vect_to_game_action(self.get_action(frame_buffer), random=False)

    def _parts(self) -> dict[str, Part]:
        frames = self.global_vars()["counter"] * (self.cnn.updates > 0)
        exploration = views.epsilon_greedy_like(self.action_handler, frames, counts_per_step=self.skip_frame)
        return super()._parts() | {"exploration": exploration}

    def _host_parts(self) -> dict[str, Part]:
        return self._parts() | {"exploration": views.through_handler(self.action_handler)}

    def _change(self, settings: AsyncQSettings, changes: dict[str, Any]) -> None:
        super()._change(settings, changes)
        if "target_period_steps" in changes:
            self.target_update_frames = settings.target_period_steps * self.skip_frame
            self.target_update_count = self.global_vars()["counter"] // self.target_update_frames + 1

    def _set_by_hand(self) -> dict[str, Any]:
        return super()._set_by_hand() | {"target_period_steps": max(1, self.target_update_frames // self.skip_frame)}

    def adopt(self, state: State) -> None:
        super().adopt(state)
        if self.cnn.updates:  # the host's counters follow what the algorithm has done
            before, frames = self.target_update_count, self.global_vars()["counter"]
            self.action_handler.anneal_to(frames)
            self.check_update_target(frames)
            self.cnn.target_copies += self.target_update_count - before

    def _new_action_handler(self, rng: np.random.RandomState) -> ActionHandler:
        usual = self.settings.epsilon_end
        end = float(rng.choice([usual, usual / 10, min(usual * 5, 1)], p=_FINAL_EPSILON_CHANCES))
        return ActionHandler((1, end, self.settings.epsilon_steps * self.skip_frame), rng=new_stream(rng))

    def metrics(self) -> dict[str, float | None]:
        """`epsilon` is a mean over the workers."""
        return (
            {"epsilon": float(self.action_handler.curr_rand_val)}
            | super().metrics()
            | {"target_copies": self.cnn.target_copies}
        )

    def get_state(self) -> Saved:
        return super().get_state() | {"target_update_count": self.target_update_count}

    def set_state(self, state: Saved) -> None:
        super().set_state(state)
        self.target_update_count = state["target_update_count"]
