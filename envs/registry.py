"""Builds an environment from its id."""

import functools
import os
import re
from collections.abc import Callable, Sized
from dataclasses import replace
from typing import Any

import numpy as np

from jaxcade.envs.base import Environment, copy_seeds
from jaxcade.envs.options import Options
from jaxcade.envs.shaping import Shaping
from jaxcade.envs.spec import ArenaProtocol, AtariProtocol

MAX_ENVS = 4096
LEVEL_RANKINGS = "errors", "outcomes"
ZOO_MODULE = re.compile(r"(?:pettingzoo\.)?((?:atari|butterfly|classic|sisl)\.\w+)")
"""One of PettingZoo's own."""
_SUITES = ("gymnax:", "brax:", "playground:", "jumanji:", "xminigrid:", "craftax:", "jaxued:")
_MULTI_KINDS = ("pgx:", "jaxmarl:", "multi:", "pettingzoo:")
_JAX_KINDS = ("jaxatari:", "jaxatari-objects:", *_SUITES, "jax:", "arena:", *_MULTI_KINDS[:3])
_ARENA_KINDS = ("arena:", "animalai:")
_KINDS = (*_JAX_KINDS, "animalai:", "pettingzoo:", "gym:", "ale:", "ale-ram:", "python:")


def make(
    env: Any,
    num_envs: int = 1,
    *,
    seed: int = 0,
    sticky: float | None = None,
    protocol: AtariProtocol | ArenaProtocol | None = None,
    render: bool = False,
    exact: bool = False,
    normalize: bool = False,
    player: str | os.PathLike | None = None,
    level_replay: bool | str = False,
    step_penalty: float = 0.0,
    reward_scale: float = 1.0,
    layout: str | None = None,
    groups: int = 1,
    processes: int | None = 0,
    env_args: Any = (),
    wrappers: Any = (),
    masks: bool = True,
    factored: bool = False,
    in_order: bool = False,
    opponent: Any = None,
    guidance: float = 0.0,
) -> Environment:
    """`num_envs` copies of an environment.

    Args:
        env: An Atari game (`pong`, `ALE/Pong-v5`, a ROM's path, `ale-ram:pong`), `gym:ID`, `gym:MODULE:ID`,
            a Gymnasium environment or vector environment, a function that builds a Gymnasium environment,
            `animalai:PATH`, or whatever `envs.functional.make` takes or gives, such as `arena:PATH`.
            A game of several agents is `pgx:NAME`, `jaxmarl:NAME`, `pettingzoo:MODULE`, `multi:MODULE:NAME` or a
            `MultiAgentEnv`, and has a row for each seat of each copy.
        sticky: Atari's chance of repeating the last action on each frame; 0.25 unless the id says otherwise.
        protocol: All of Atari's or of Animal-AI's rules, such as those that some weights were trained under.
        render: Prepare for `render()`.
        exact: Use emulators whose games can be saved and restored. JAX environments always can be.
        normalize: Scale a Gymnasium or JAX environment's observations by running statistics, which weights carry.
        player: The Unity player's executable, for `animalai:PATH`.
        level_replay: Repeat a JAX environment's levels that there is most to learn from. `errors` ranks them by the
            learner's, and `outcomes`, or True, by how often they are passed.
        step_penalty, reward_scale: A learner is given `(reward - step_penalty) * reward_scale`. Scores stay raw.
        layout: What the axes of a Gymnasium or JAX environment's arrays mean, where their shapes do not tell:
            `vector`, or letters such as `chw`, or one for each part, as in `camera=hwc,board=vector`.
        groups: Of Atari's copies, which `PipelinedLoop` lets take turns.
        processes: Other processes to step a Gymnasium environment's copies in. None takes one for each core if a spare
            copy turns out slow to step.
        env_args: Plain values for the environment's constructor: a dict, or a list of `KEY=VALUE`.
        wrappers: Classes to wrap each copy in, innermost first, or `MODULE:CLASS` or `MODULE:CLASS(KEY=VALUE)`.
        masks: Put the environment's legal-action masks, if it has any, into its observations for learners to obey.
        factored: Let each branch of a finite action space be chosen by itself, even if it has few combinations.
        in_order: Each copy plays Animal-AI's arenas one after another, in place of drawing them at random.
        opponent: "random" or a player, who takes all seats but one of a game of several agents.
        guidance: In the arena, a learner is also given this for each unit by which its route to the food gets shorter.
    """
    if not 1 <= num_envs <= MAX_ENVS:
        raise ValueError(f"num_envs must be from 1 to {MAX_ENVS}, not {num_envs}")
    if isinstance(seed, Sized) and getattr(seed, "ndim", 1) > 0:
        raise ValueError(f"seed must be one number, not {seed!r}; `jaxcade.train` takes seeds=N")
    if isinstance(env, str | bytes | os.PathLike):
        env = canonical(os.fsdecode(env))
    if player and not _is_unity(env):
        raise ValueError(f"player is for animalai:PATH, and not for {_named(env)}")
    if level_replay and (not is_jax(env) or _named(env).startswith("jaxatari")):
        raise ValueError(f"level_replay is for arena:PATH and other JAX environments with levels, not {_named(env)}")
    if isinstance(level_replay, str) and level_replay not in LEVEL_RANKINGS:
        raise ValueError(f"level_replay must be {' or '.join(LEVEL_RANKINGS)}, not {level_replay!r}")
    if in_order and (level_replay or guidance or not is_arena(env)):
        raise ValueError("in_order is for arena:PATH and animalai:PATH, without level_replay or guidance")
    if guidance and not (is_arena(env) and is_jax(env)):
        raise ValueError(f"guidance is for arena:PATH, and not for {_named(env)}")
    if protocol and isinstance(protocol, ArenaProtocol) != is_arena(env) and isinstance(env, str):
        raise ValueError(
            f"these weights or rules are for {'Atari' if is_arena(env) else 'Animal-AI'}, and not for {env}"
        )
    if groups != 1 and not (is_atari(env) and 1 <= groups <= num_envs):
        raise ValueError(f"groups is for Atari games, and from 1 to num_envs; not {groups} for {_named(env)}")
    if processes and (processes < 0 or not _can_be_copied_elsewhere(env)):
        raise ValueError(f"{processes} processes cannot step {_named(env)}; they are for gym:ID, or for a function")
    shaping, options = Shaping(step_penalty, reward_scale, guidance), Options.of(env_args, wrappers)
    if options and (is_atari(env) or is_arena(env) or _named(env).startswith("jaxatari")):
        advice = "; gym:ale_py:ALE/Pong-v5 and its like take them" * is_atari(env)
        raise ValueError(f"env_args and wrappers are not for {_named(env)}, which has rules of its own{advice}")
    rules: dict[str, Any] = {"sticky": sticky, "protocol": protocol, "exact": exact, "player": player}
    rules["in_order"] = in_order
    built: Environment
    if opponent is not None and not is_multi(env):
        raise ValueError(f"opponent is for games of several agents, and {_named(env)} is not one")
    if is_multi(env):
        from jaxcade.envs.multi import registry

        unused = {"sticky": sticky, "exact": exact, "normalize": normalize, "level_replay": level_replay}
        if given := [name for name, value in (unused | {"layout": layout}).items() if value]:
            raise ValueError(f"{given[0]} is not for games of several agents, such as {_named(env)}")
        built = registry.for_loops(env, num_envs, seed, render, options, factored, opponent)
    elif is_jax(env):
        from jaxcade.envs.functional.registry import for_loops

        ranking = level_replay if isinstance(level_replay, str) else "outcomes"
        levels = (ranking, shaping) if level_replay else None
        built = for_loops(
            env, num_envs, seed, sticky, protocol, normalize, levels, options, factored, in_order, guidance
        )
    elif normalize and (is_atari(env) or is_arena(env)):
        raise ValueError(
            f"normalize is for Gymnasium and JAX environments, and not for {env}; use input_scaling centred"
        )
    elif groups > 1:
        from jaxcade.envs.groups import Groups

        shares = zip(np.array_split(range(num_envs), groups), copy_seeds(seed, groups).tolist(), strict=True)
        built = Groups([_build(env, len(rows), own, render and not rows[0], **rules) for rows, own in shares])
    else:
        built = _build(env, num_envs, seed, render, **rules, processes=processes, own=(options, factored))
    if layout:
        _lay_out(built, layout)
    if built.recipe is None and (isinstance(env, str) or callable(env) or is_jax(env)):
        own: dict[str, Any] = {"env_args": options.arguments, "wrappers": options.wrappers, "factored": factored}
        built.recipe = functools.partial(
            make, env, num_envs, level_replay=level_replay, opponent=opponent, guidance=guidance, **rules, **own
        )
    return _finished(built, shaping, options, masks and not is_arena(env), normalize)


def _finished(env: Environment, shaping: Shaping, options: Options, masks: bool, normalize: bool) -> Environment:
    env.use_masks(masks)
    env.spec, recipe = replace(env.spec, options=options), env.recipe
    if normalize and not env.spec.normalization:
        from jaxcade.envs.normalized import Normalized

        env = Normalized(env)
    env.shaping, env.recipe = shaping, recipe and functools.partial(_rebuilt, recipe, (shaping, options, masks, False))
    return env


def _rebuilt(recipe: Callable[..., Environment], finishes: tuple[Any, ...], **options: Any) -> Environment:
    return _finished(recipe(**options), *finishes)


def canonical(env: Any) -> Any:
    """An id with its kind in lower case."""
    if not isinstance(env, str):
        return env
    kind, colon, name = env.partition(":")
    if f"{kind.lower()}{colon}" not in _KINDS:
        return env
    return f"{kind.lower()}:{'ALE/' + name[4:] if name.lower().startswith('ale/') and kind.lower() == 'gym' else name}"


def _lay_out(env: Environment, layout: str) -> None:
    from jaxcade.envs.layouts import VERSION_1
    from jaxcade.envs.spaces import Observer

    if own := env.observer:
        if (asked := Observer(own.space, layout, own.is_jax)).rules != own.rules:
            env.observe_by(asked)
    elif layout != VERSION_1:
        env.close()
        raise ValueError(f"layout is for Gymnasium's and your own JAX environments, and not for {env.spec.id}")


def _build(
    env: Any,
    num_envs: int,
    seed: int,
    render: bool,
    sticky: float | None,
    protocol: Any,
    exact: bool,
    player: Any,
    in_order: bool,
    processes: int | None = 0,
    own: tuple[Options, bool] = (Options(), False),
) -> Environment:
    # Each back end is imported only on use, which keeps `--help` quick.
    if is_atari(env):
        from jaxcade.envs.atari import THREADED_SCREENS, Atari
        from jaxcade.envs.exact_atari import ExactAtari
        from jaxcade.envs.games import find_game

        game = find_game(env)
        protocol = game.protocol(protocol or AtariProtocol(), sticky)
        game = game.seen_through(protocol.screen)
        if exact or protocol.screen not in THREADED_SCREENS:
            return ExactAtari(game, num_envs, seed, protocol)
        return Atari(game, num_envs, seed, protocol, render)

    from jaxcade.envs import gym

    refuse_sticky(sticky, env)
    if exact:
        raise ValueError(f"exact is for Atari games; the games of {env} cannot be saved, so they restart on resuming")
    if is_arena(env):
        from jaxcade.envs.animalai.gymnasium_env import for_loops

        return for_loops(env.partition(":")[2], player, num_envs, seed, protocol or ArenaProtocol(), in_order)
    if isinstance(env, str):
        return gym.from_id(env.removeprefix("gym:"), num_envs, seed, render, processes, *own)
    return gym.from_object(env, num_envs, seed, processes, *own)


def refuse_sticky(sticky: float | None, env: Any) -> None:
    if sticky:
        raise ValueError(f"sticky actions are for Atari games, and {_named(env)} is not one")


def _named(env: Any) -> str:
    """An object's own text may list all its arrays."""
    return env if isinstance(env, str) else "this environment"


def _can_be_copied_elsewhere(env: Any) -> bool:
    return env.startswith("gym:") and not is_atari(env) if isinstance(env, str) else callable(env) and not is_jax(env)


def _is_unity(env: Any) -> bool:
    return isinstance(env, str) and env.startswith("animalai:")


def is_atari(env: Any) -> bool:
    """Whether it names a game on the real emulator."""
    return isinstance(env, str) and (
        not env.startswith(("gym:", "animalai:", "pettingzoo:", *_JAX_KINDS)) or env.startswith("gym:ALE/")
    )


def is_arena(env: Any) -> bool:
    """Whether it is an `Arena`, or names Animal-AI's arenas in JAX or in the Unity player."""
    return env.startswith(_ARENA_KINDS) if isinstance(env, str) else hasattr(env, "layouts")


def is_multi(env: Any) -> bool:
    """Whether it is a game of several agents."""
    return env.startswith(_MULTI_KINDS) if isinstance(env, str) else hasattr(env, "seats") and is_jax(env)


def is_jax(env: Any) -> bool:
    return env.startswith(_JAX_KINDS) if isinstance(env, str) else hasattr(env, "init")


def imports_a_module(env_id: str) -> bool:
    """Whether making this id would run a user's code, which a weights file alone must never cause."""
    env_id = canonical(env_id)
    if env_id.startswith("pettingzoo:"):
        return not ZOO_MODULE.fullmatch(env_id.partition(":")[2])
    return env_id.startswith(("jax:", "multi:")) or (
        ":" in env_id.partition(":")[2] and not is_atari(env_id) and not is_arena(env_id)
    )
