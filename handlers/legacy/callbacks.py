"""Drives a learner through its legacy callbacks, for subclasses that override them."""

import inspect
from typing import Any

import jax
import numpy as np

from jaxcade.envs.spec import EnvSpec, Observation
from jaxcade.handlers.overrides import CALLBACKS, check_overrides, users_own, uses_callbacks
from jaxcade.handlers.rollout import Rollout


def tell(learner: Any, event: str, *arguments: Any) -> None:
    """Calls a hook that a legacy learner need not have."""
    if hook := getattr(learner, event, None):
        hook(*arguments)


def takes_game_input(learner: Any) -> bool:
    """Returns whether `get_game_action` has the early form, which requires the step's frames."""
    try:
        inspect.signature(learner.get_game_action).bind()
    except TypeError:
        return True
    return False


def ask_action(learner: Any, frames: Observation, with_input: bool) -> Any:
    if with_input:
        return learner.get_game_action(jax.tree.map(lambda part: part[None], frames))
    return learner.get_game_action()


def step_frames(spec: EnvSpec, observation: Observation, skip: int) -> Observation:
    """Returns a step's frames as the callbacks expect them, with one for each frame that was skipped.

    Unless all are known, the last stands for them.
    """
    return observation[0] if spec.gives_bursts else jax.tree.map(lambda part: part.repeat(skip, 0), observation)


def batched(learner: Any) -> Any:
    """Returns the learner, in a `CallbackDriver` if acting and learning in batches would bypass its own callbacks."""
    check_overrides(learner, "host")
    return CallbackDriver(learner, users_own(learner, CALLBACKS)) if uses_callbacks(learner) else learner


class CallbackDriver:
    """This adapter looks like a batched learner to a loop, and like `GameHandler` and a script to the learner."""

    rollout_steps = 1
    overlaps = False  # callbacks come in a strict order

    def __init__(self, learner: Any, overridden: list[str]) -> None:
        self._learner, self._overridden = learner, overridden
        self._with_input = takes_game_input(learner)

    def prepare(self, spec: EnvSpec, num_envs: int) -> None:
        if num_envs != 1:
            raise ValueError(
                f"{type(self._learner).__name__} overrides {' and '.join(self._overridden)}, which can serve only "
                f"one environment, not {num_envs}. Use --num-envs 1, or override `shape_rewards`, `learn` or `act`."
            )
        self._learner.prepare(spec, num_envs)
        self._spec, self._codes = spec, spec.actions

    def act(self, memory: None, observation: Observation, first: np.ndarray) -> tuple[np.ndarray, None]:
        frames = self._frames(observation)
        if first[0]:
            self._learner.episode_started()
            self._learner.frames_processed(frames, self._codes[0], 0.0)
        return np.array([self._codes.index(ask_action(self._learner, frames, self._with_input))]), None

    def learn(self, rollout: Rollout) -> None:
        step = jax.tree.map(lambda part: part[0], rollout)
        if not step.valid[0]:
            return
        action = self._codes[step.action[0]]
        self._learner.frames_processed(self._frames(step.successor), action, float(step.reward[0]))
        if step.life_lost[0]:
            self._learner.life_lost()
        if step.truncated[0]:
            self._learner.episode_cut()
        if step.truncated[0] or step.terminated[0]:
            tell(self._learner, "game_over")

    def finish_updates(self) -> None:
        tell(self._learner, "finish_updates")

    def _frames(self, observation: Observation) -> Observation:
        return step_frames(self._spec, observation, self._learner.skip_frame)
