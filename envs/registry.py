"""Builds an environment from its id."""

import functools
import os
from typing import Any

from envs.base import Environment
from envs.spec import AtariProtocol

MAX_ENVS = 4096
_JAX_KINDS = ("jaxatari:", "jaxatari-objects:", "gymnax:", "jax:")


def make(
    env: Any,
    num_envs: int = 1,
    *,
    seed: int = 0,
    sticky: float | None = None,
    protocol: AtariProtocol | None = None,
    render: bool = False,
    exact: bool = False,
    normalize: bool = False,
) -> Environment:
    """`num_envs` copies of an environment.

    Args:
        env: An Atari game (`pong`, `ALE/Pong-v5`, a ROM's path, `ale-ram:pong`), `gym:ID`, `gym:MODULE:ID`,
            a Gymnasium environment or vector environment, a function that builds a Gymnasium environment,
            or whatever `envs.functional.make` takes or gives.
        sticky: Atari's chance of repeating the last action on each frame; 0.25 unless the id says otherwise.
        protocol: All of Atari's rules, such as those that some weights were trained under.
        render: Prepare for `render()`.
        exact: Use emulators whose games can be saved and restored. JAX environments always can be.
        normalize: Scale a JAX environment's observations by running statistics, which weights then carry.
    """
    if not 1 <= num_envs <= MAX_ENVS:
        raise ValueError(f"num_envs must be from 1 to {MAX_ENVS}, not {num_envs}")
    if isinstance(env, str | bytes | os.PathLike):
        env = os.fsdecode(env)
    rules: dict[str, Any] = {"sticky": sticky, "protocol": protocol, "exact": exact}
    built: Environment
    if is_jax(env):
        from envs.functional.registry import for_loops

        built = for_loops(env, num_envs, seed, sticky, protocol, normalize)
    elif normalize:
        raise ValueError(f"normalize is for JAX environments, and {env} is not one; use input_scaling centred")
    else:
        built = _build(env, num_envs, seed, render=render, **rules)
    if built.recipe is None and (isinstance(env, str) or callable(env) or is_jax(env)):
        built.recipe = functools.partial(make, env, num_envs, **rules)
    return built


def _build(
    env: Any, num_envs: int, seed: int, sticky: float | None, protocol: AtariProtocol | None, render: bool, exact: bool
) -> Environment:
    # Each back end is imported only on use, which keeps `--help` quick.
    if is_atari(env):
        from envs.atari import THREADED_SCREENS, Atari
        from envs.exact_atari import ExactAtari
        from envs.games import find_game

        game = find_game(env)
        protocol = game.protocol(protocol or AtariProtocol(), sticky)
        game = game.seen_through(protocol.screen)
        if exact or protocol.screen not in THREADED_SCREENS:
            return ExactAtari(game, num_envs, seed, protocol)
        return Atari(game, num_envs, seed, protocol, render)

    from envs import gym

    if sticky:
        raise ValueError(f"sticky actions are for Atari games, and {env} is not one")
    if exact:
        raise ValueError(f"exact is for Atari games; the games of {env} cannot be saved, so they restart on resuming")
    if isinstance(env, str):
        return gym.from_id(env.removeprefix("gym:"), num_envs, seed, render)
    return gym.from_object(env, num_envs, seed)


def is_atari(env: Any) -> bool:
    """Whether it names a game on the real emulator."""
    return isinstance(env, str) and (not env.startswith(("gym:", *_JAX_KINDS)) or env.startswith("gym:ALE/"))


def is_jax(env: Any) -> bool:
    return env.startswith(_JAX_KINDS) if isinstance(env, str) else hasattr(env, "init")


def imports_a_module(env_id: str) -> bool:
    """Whether making this id would run a user's code, which a weights file alone must never cause."""
    return env_id.startswith("jax:") or (":" in env_id.partition(":")[2] and not is_atari(env_id))
