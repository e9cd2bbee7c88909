"""Asks an environment with goals what a step would have paid, had its goal been another."""

from contextlib import suppress
from typing import Any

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
        self._reward, self._terminated = (_method(judge, f"compute_{name}") for name in ("reward", "terminated"))
        self._shaping, self.parts = shaping, observer.parts
        self.latest_infos: list[Any] = []
        """This holds each copy's `info` of the last step."""

    def reward(self, achieved: Any, desired: Any, info: Any) -> float:
        return self._shaping(_number(self._reward(achieved, desired, info)))

    def terminated(self, achieved: Any, desired: Any, info: Any) -> bool | None:
        """Returns whether the game would end there, or None if the environment has no way to say."""
        with suppress(NotImplementedError):
            return self._terminated and bool(_number(self._terminated(achieved, desired, info)))
        return None


def _method(env: Any, name: str) -> Any:
    with suppress(AttributeError):
        return env.get_wrapper_attr(name)
    return None


def _number(answer: Any) -> float:
    return float(answer.item() if hasattr(answer, "item") else answer)
