"""Builds a JAX environment from its id."""

import functools
import pkgutil
from dataclasses import replace
from typing import Any

import jax

from jaxcade.envs.functional import jaxatari, suites
from jaxcade.envs.functional.adapters import Envelope, Gymnax
from jaxcade.envs.functional.base import JaxEnv
from jaxcade.envs.functional.fitting import innermost, observed_space
from jaxcade.envs.functional.games import Games, batch_of
from jaxcade.envs.functional.host import JaxEnvironment
from jaxcade.envs.functional.kinetix import Kinetix
from jaxcade.envs.functional.levels import LevelReplay
from jaxcade.envs.functional.observations import NormalizeObservation
from jaxcade.envs.functional.points import keeping_score
from jaxcade.envs.functional.vmap import Vmap
from jaxcade.envs.functional.wordle import Wordle
from jaxcade.envs.ids import canonical, is_arena, refuse_sticky
from jaxcade.envs.observations.spaces import Observer
from jaxcade.envs.options import Options
from jaxcade.envs.shaping import Shaping
from jaxcade.envs.spec import AtariProtocol, EnvSpec

Levels = tuple[str, Shaping] | None
"""This type holds the arguments of `LevelReplay`, or None for no level replay."""
_BUILDERS: dict[str, Any] = {
    "gymnax": Gymnax.named,
    "brax": suites.Brax.named,
    "playground": suites.Playground.named,
    "jumanji": suites.Jumanji.named,
    "xminigrid": suites.XMiniGrid.named,
    "craftax": suites.Craftax.named,
    "jaxued": suites.JaxUEDMaze.named,
    "navix": suites.Navix.named,
    "kinetix": Kinetix.named,
    "wordle": Wordle.named,
}


def make(
    env: Any, *, sticky: float | None = None, protocol: Any = None, env_args: Any = (), wrappers: Any = ()
) -> JaxEnv:
    """Builds one JAX game, which does not restart by itself.

    Args:
        env: `jaxatari:GAME`, `jaxatari-objects:GAME`, `gymnax:NAME` or another suite's, `arena:PATH`,
            `jax:MODULE:NAME` for an environment of your own or a function that builds one,
            or a jax-envelope environment.
        sticky, protocol: JAXAtari's or the arena's rules, as for `envs.make`.
        env_args, wrappers: Likewise.
    """
    env, options = canonical(env), Options.of(env_args, wrappers)
    name = env if isinstance(env, str) else "this environment"
    return options.builder(functools.partial(_bare, env, sticky, protocol), name, keeping_score)()


def _bare(env: Any, sticky: float | None, protocol: Any, /, **arguments: Any) -> JaxEnv:
    kind, _, name = env.partition(":") if isinstance(env, str) else ("", "", "")
    if arguments and kind not in (*_BUILDERS, "jax"):
        raise TypeError("it takes no arguments")
    if atari := _atari(env, sticky, protocol):
        return jaxatari.jaxatari(*atari)
    if not isinstance(env, str):
        if protocol and is_arena(env) and protocol != env.protocol:
            raise ValueError(f"this arena has its own protocol ({env.protocol}); give another to Arena.of, not to make")
        return _adapted(env)
    if kind in _BUILDERS:
        return _BUILDERS[kind](name, **arguments)
    if kind == "arena":
        from jaxcade.envs.arena.sources import arena_in

        return arena_in(name, protocol)
    if kind != "jax":
        raise ValueError(f"{env} is not a JAX environment; `jaxcade envs` lists those")
    try:
        found = pkgutil.resolve_name(name)
    except (AttributeError, ImportError, ValueError) as error:
        raise ValueError(f"cannot import {name}: {error}. Run from the folder that holds the module.") from error
    return _adapted(found(**arguments) if callable(found) or arguments else found)


def reports_success(env: Any, options: Options) -> bool:
    """Returns whether an environment's infos have the number `is_success`."""
    game = make(env, env_args=options.arguments, wrappers=options.wrappers)
    return "is_success" in (jax.eval_shape(game.init, jax.random.PRNGKey(0))[1].numbers or ())


def for_loops(
    env: Any,
    num_envs: int,
    seed: int,
    sticky: float | None,
    protocol: Any,
    normalize: bool,
    levels: Levels,
    options: Options,
    factored: bool,
    in_order: bool,
    guidance: float,
) -> JaxEnvironment:
    if atari := _atari(env, sticky, protocol):
        game, protocol = atari
        games = _shared_games(env, protocol, num_envs, normalize)
        name = f"jaxatari{'-objects' * (protocol.screen == 'objects')}:{game}"
        sprites = game.sprites if protocol.screen != "objects" else ""
        spec = EnvSpec(name, games.observation, jaxatari.action_codes(game, protocol), protocol, sprites)
    elif is_arena(env):
        from jaxcade.envs.arena.env import InOrder
        from jaxcade.envs.arena.guide import Guided

        arena: Any = make(env, protocol=protocol)
        played = InOrder(arena) if in_order else _replayed(Guided(arena) if guidance else arena, levels)
        games = Games(played, num_envs, normalize)
        spec = EnvSpec(
            env if isinstance(env, str) else arena.id, games.observation, games.actions.codes, arena=arena.protocol
        )
    else:
        is_named = isinstance(env, str)
        games = (_shared_own_games if is_named else _own_games)(env, num_envs, normalize, options, factored, levels)
        id, actions = env if is_named else "", games.actions
        spec = EnvSpec(id, games.observation, actions.codes, controls=actions.controls, action_names=games.action_names)
    return JaxEnvironment(games, spec, seed)


@functools.lru_cache(maxsize=8)
def _shared_games(env: str, protocol: AtariProtocol, num_envs: int, normalize: bool) -> Games:
    """Returns cached JAXAtari games. They hold no state, so training and evaluation can share the compiled code."""
    return Games(make(env, protocol=protocol), num_envs, normalize, protocol.max_frames)


def _own_games(env: Any, num_envs: int, normalize: bool, options: Options, factored: bool, levels: Levels) -> Games:
    built = make(env, env_args=options.arguments, wrappers=options.wrappers)
    game = batch_of(built, num_envs).first
    space = observed_space(game, env if isinstance(env, str) else type(innermost(game)).__name__)
    return Games(
        _replayed(built, levels), num_envs, normalize, observer=Observer(space, is_jax=True), factored=factored
    )


def _replayed(env: JaxEnv, levels: Levels) -> JaxEnv:
    if levels and isinstance(env, Vmap | NormalizeObservation):
        raise ValueError(f"level_replay takes one game, and not a {type(env).__name__}")
    return LevelReplay(env, *levels) if levels else env


_shared_own_games = functools.lru_cache(maxsize=8)(_own_games)


def _atari(
    env: Any, sticky: float | None, protocol: AtariProtocol | None
) -> tuple[jaxatari.Game, AtariProtocol] | None:
    kind, _, name = env.partition(":") if isinstance(env, str) else ("", "", "")
    if kind not in ("jaxatari", "jaxatari-objects"):
        refuse_sticky(sticky, env)
        return None
    protocol = protocol or AtariProtocol()
    protocol = protocol if sticky is None else replace(protocol, sticky=sticky)
    return jaxatari.Game.named(name), replace(protocol, screen="objects") if kind == "jaxatari-objects" else protocol


def _adapted(env: Any) -> JaxEnv:
    if isinstance(env, JaxEnv):
        return env
    if not all(hasattr(env, name) for name in ("init", "reset", "step")):
        raise ValueError(f"expected a JaxEnv or a jax-envelope environment, not {env!r}")
    return Envelope(env)
