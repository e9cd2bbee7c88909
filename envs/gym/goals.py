"""Asks an environment with goals what a step would have paid, had its goal been another."""

from contextlib import suppress
from typing import Any

import numpy as np

from jaxcade.envs.checks import BrokenEnvironment
from jaxcade.envs.observations.spaces import Observer
from jaxcade.envs.shaping import Shaping

ACHIEVED, DESIRED = "achieved_goal", "desired_goal"


def can_judge(env: Any) -> bool:
    return _method(env, "compute_reward") is not None


def shows_goals(observer: Observer) -> bool:
    """Returns whether an observation has both goals, of one shape, and in a form that loses nothing of them."""
    parts = [observer.parts.get(name) for name in (ACHIEVED, DESIRED)]
    return len({part.space.shape for part in parts if part}) == 1 and all(part and not part.size for part in parts)


class Goals:
    """`Goals` holds an environment's own rules for rewards and endings. A goal is in the environment's own form."""

    def __init__(self, judge: Any, observer: Observer, shaping: Shaping) -> None:
        self._reward, self._terminated = (_Rule(judge, f"compute_{name}") for name in ("reward", "terminated"))
        self._shaping, self.parts = shaping, observer.parts
        self.latest_infos: list[Any] = []
        """This holds each copy's `info` of the last step."""

    def reward(self, achieved: Any, desired: Any, info: Any) -> float:
        return self._shaping(self._reward(achieved, desired, info))

    def terminated(self, achieved: Any, desired: Any, info: Any) -> bool | None:
        """Returns whether the game would end there, or None if the environment has no way to say."""
        with suppress(NotImplementedError):
            return bool(self._terminated(achieved, desired, info))
        return None


class _Rule:
    """A rule is one of the environment's methods, which may take one pair of goals or only a batch of them."""

    def __init__(self, env: Any, name: str) -> None:
        self._name, self._method, self._takes_pairs = name, _method(env, name), True

    def __call__(self, achieved: Any, desired: Any, info: Any) -> float:
        if self._method is None:
            raise NotImplementedError
        if self._takes_pairs:
            with suppress(Exception):
                return np.asarray(self._method(achieved, desired, info), float).item()
        self._takes_pairs = False
        try:
            return np.asarray(self._method(achieved[None], desired[None], np.array([info])), float).item()
        except NotImplementedError:
            raise
        except Exception as error:
            raise BrokenEnvironment(
                f"{self._name} must give one number for a pair of goals and an info, or for a batch of one such, "
                f"and raised {error!r}. To train without it, give --hindsight-goals 0"
            ) from error


def _method(env: Any, name: str) -> Any:
    with suppress(AttributeError):
        return env.get_wrapper_attr(name)
    return None
