"""The 2019 training tricks, as wrappers of `AnimalAIWrapper` and `AnimalAIEnv`. None of them enters `score`."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from gymnasium import spaces

from jaxcade.envs.animalai.actions import HALF_TURN_STEPS, TURN_RIGHT
from jaxcade.envs.animalai.gym_2019 import Transition
from jaxcade.envs.base import Closing


def hold(step: Callable[[Any], Transition], action: Any, steps: int) -> Transition:
    """Repeats an action until the episode ends or the steps are used up, and sums the rewards."""
    total = 0.0
    for _ in range(steps):
        observation, reward, done, info = step(action)
        total += reward
        if done:
            break
    return observation, total, done, info


class _Wrapper(Closing):
    def __init__(self, env: Any) -> None:
        self.env = env

    def __getattr__(self, name: str) -> Any:
        if name == "env":  # while being copied
            raise AttributeError(name)
        return getattr(self.env, name)

    def close(self) -> None:
        self.env.close()


class _Scored(_Wrapper):
    """This wrapper lies beneath all tricks, and keeps the episode's raw score in `score` and in `info["score"]`."""

    score: Any = 0.0
    _done: Any = False

    def reset(self, *arguments: Any, **options: Any) -> Any:
        self.score, self._done = 0.0, False
        return self.env.reset(*arguments, **options)

    def step(self, action: Any) -> Transition:
        observation, reward, done, info = self.env.step(action)
        self.score, self._done = (np.where(self._done, 0.0, self.score) + reward).tolist(), done
        return observation, reward, done, info | {"score": self.score}


class _Trick(_Wrapper):
    def __init__(self, env: Any) -> None:
        super().__init__(env if isinstance(env, _Trick) else _Scored(env))


class HalfTurn(_Trick):
    """This wrapper replaces the action that does nothing with 30 steps of turning right."""

    def __init__(self, env: Any) -> None:
        if getattr(env, "number_agents", 1) != 1:
            raise ValueError("a half turn is for one agent, as the others could not wait for it")
        super().__init__(env)

    def step(self, action: Any) -> Transition:
        if np.asarray(action).any():
            return self.env.step(action)
        is_flat = isinstance(self.action_space, spaces.Discrete)
        return hold(self.env.step, TURN_RIGHT if is_flat else [0, TURN_RIGHT], HALF_TURN_STEPS)


class StepPenalty(_Trick):
    """This wrapper subtracts `penalty` from each reward that is exactly 0, as in 2019, or from every reward."""

    def __init__(self, env: Any, penalty: float = 0.0125, every_step: bool = False) -> None:
        if not 0 <= penalty < math.inf:
            raise ValueError(f"penalty is what a step costs, so a number from 0 up, not {penalty}")
        super().__init__(env)
        self.penalty, self.every_step = penalty, every_step

    def step(self, action: Any) -> Transition:
        observation, reward, done, info = self.env.step(action)
        applies = np.equal(reward, 0) | self.every_step
        return observation, (reward - self.penalty * applies).tolist(), done, info


class RewardScale(_Trick):
    """This wrapper multiplies each reward by `scale`."""

    def __init__(self, env: Any, scale: float) -> None:
        if not 0 < scale < math.inf:
            raise ValueError(f"scale must be a number above 0, not {scale}")
        super().__init__(env)
        self.scale = scale

    def step(self, action: Any) -> Transition:
        observation, reward, done, info = self.env.step(action)
        return observation, np.multiply(reward, self.scale).tolist(), done, info
