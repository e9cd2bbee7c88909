"""What each action of an environment is called."""

import enum
from typing import Any

from gymnasium import spaces

from jaxcade.envs.spec import EnvSpec

_MINATAR = "NOOP", "LEFT", "UP", "RIGHT", "DOWN", "FIRE"


def names_given_by(env: Any) -> tuple[str, ...]:
    """Returns the names that a game, or a wrapper around it, gives its `Discrete` actions, if it has one for each.

    They are its `action_names`, or come from `get_action_meanings()`, or from an enum `actions` as MiniGrid has.
    """
    space = getattr(env, "single_action_space", None) or getattr(env, "action_space", None)
    if not isinstance(space, spaces.Discrete):
        return ()
    while env is not None:
        names = env.get_action_meanings() if hasattr(env, "get_action_meanings") else getattr(env, "action_names", None)
        if names is None and isinstance(actions := getattr(env, "actions", None), enum.EnumMeta):
            names = list(actions.__members__)
        if isinstance(names, list | tuple) and len(names) == space.n:
            return tuple(map(str, names))
        env = vars(env).get("env")
    return ()


def action_names(spec: EnvSpec) -> list[str]:
    """Returns a name for each action. An action without a known name goes by its index."""
    if spec.action_names:
        return list(spec.action_names)
    if controls := spec.controls:
        choices = [f"branch {branch}: {each}" for branch, size in enumerate(controls.choices) for each in range(size)]
        return choices + [f"control {index}" for index in range(len(controls.bounded))]
    if spec.atari:
        from ale_py import Action

        return [Action(code).name for code in spec.actions]
    if spec.arena:
        from jaxcade.envs.animalai.actions import MEANINGS

        return ["HALFTURN" if spec.arena.half_turn else MEANINGS[0], *MEANINGS[1:]]
    if spec.id.lower().startswith("gymnax:") and spec.id.lower().endswith("minatar"):
        from jaxcade.envs.functional.adapters import Gymnax

        return [_MINATAR[code] for code in Gymnax.named(spec.id.partition(":")[2]).env.action_set.tolist()]
    return [str(index) for index in range(len(spec.actions))]
