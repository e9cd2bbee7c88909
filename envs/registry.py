"""Builds an environment from its id."""

import functools
import os
from collections.abc import Callable, Sized
from dataclasses import replace
from typing import Any

import numpy as np

from jaxcade.envs.base import Environment, copy_seeds
from jaxcade.envs.ids import canonical, is_arena, is_atari, is_console, is_jax, is_multi, named, refuse_sticky
from jaxcade.envs.observations.layouts import VERSION_1
from jaxcade.envs.observations.spaces import Observer
from jaxcade.envs.observations.text import without_text
from jaxcade.envs.options import Options
from jaxcade.envs.shaping import Shaping
from jaxcade.envs.spec import ArenaProtocol, AtariProtocol

MAX_ENVS = 4096
LEVEL_RANKINGS = "errors", "outcomes", "learnability"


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
    replayed_only: bool = False,
    step_penalty: float = 0.0,
    reward_scale: float = 1.0,
    layout: str | None = None,
    groups: int = 1,
    processes: int | None = 0,
    env_args: Any = (),
    wrappers: Any = (),
    masks: bool = True,
    text: bool = True,
    factored: bool = False,
    in_order: bool = False,
    opponent: Any = None,
    guidance: float = 0.0,
) -> Environment:
    """Builds `num_envs` copies of an environment.

    Args:
        env: An Atari game (`pong`, `ALE/Pong-v5`, a ROM's path, `ale-ram:pong`), `gym:ID`, `gym:MODULE:ID`,
            a Gymnasium environment or vector environment, a function that builds a Gymnasium environment,
            `gameboy:ROM`, `nes:ROM`, `animalai:PATH`, or whatever `envs.functional.make` takes or gives.
            A game of several agents is `pgx:NAME`, `connectx:6x7x4`, `jaxmarl:NAME`, `mapox:NAME`,
            `pettingzoo:MODULE`, `multi:MODULE:NAME` or a `MultiAgentEnv`.
            It has a row for each seat of each copy.
        sticky: Atari's chance of repeating the last action on each frame; 0.25 unless the id says otherwise.
        protocol: All of Atari's or of Animal-AI's rules, such as those that some weights were trained under.
        render: Prepare for `render()`.
        exact: Use emulators whose games can be saved and restored. JAX environments always can be.
        normalize: Scale a Gymnasium or JAX environment's observations by running statistics, which weights carry.
        player: The Unity player's executable, for `animalai:PATH`.
        level_replay: Repeat a JAX environment's levels that there is most to learn from. `errors` ranks them by the
            learner's, and `outcomes` and `learnability`, or True, by how often they are passed.
        replayed_only: With level replay, a learner gets no steps of the games that try out a new level.
        step_penalty, reward_scale: A learner is given `(reward - step_penalty) * reward_scale`. Scores stay raw.
        layout: What the axes of a Gymnasium or JAX environment's arrays mean, where their shapes do not tell:
            `vector`, or letters such as `chw`, or one for each part, as in `camera=hwc,board=vector`.
        groups: Of Atari's copies, which `PipelinedLoop` lets take turns.
        processes: Other processes to step a Gymnasium environment's copies in. None takes one for each core if a spare
            copy turns out slow to step.
        env_args: Plain values for the environment's constructor: a dict, or a list of `KEY=VALUE`.
        wrappers: Classes to wrap each copy in, innermost first, or `MODULE:CLASS` or `MODULE:CLASS(KEY=VALUE)`.
        masks: Put the environment's legal-action masks, if it has any, into its observations for learners to obey.
        text: Read the text in an observation that is a `Dict`. Otherwise it is left out.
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
        raise ValueError(f"player is for animalai:PATH, and not for {named(env)}")
    if level_replay and (not is_jax(env) or named(env).startswith("jaxatari")):
        raise ValueError(f"level_replay is for arena:PATH and other JAX environments with levels, not {named(env)}")
    if isinstance(level_replay, str) and level_replay not in LEVEL_RANKINGS:
        raise ValueError(f"level_replay must be {' or '.join(LEVEL_RANKINGS)}, not {level_replay!r}")
    if replayed_only and not level_replay:
        raise ValueError("replayed_only has no effect without level_replay")
    if in_order and (level_replay or guidance or not is_arena(env)):
        raise ValueError("in_order is for arena:PATH and animalai:PATH, without level_replay or guidance")
    if guidance and not (is_arena(env) and is_jax(env)):
        raise ValueError(f"guidance is for arena:PATH, and not for {named(env)}")
    if protocol and isinstance(protocol, ArenaProtocol) != is_arena(env) and isinstance(env, str):
        raise ValueError(
            f"these weights or rules are for {'Atari' if is_arena(env) else 'Animal-AI'}, and not for {env}"
        )
    if groups != 1 and not (is_atari(env) and 1 <= groups <= num_envs):
        raise ValueError(f"groups is for Atari games, and from 1 to num_envs; not {groups} for {named(env)}")
    if processes and (processes < 0 or not _can_be_copied_elsewhere(env)):
        raise ValueError(f"{processes} processes cannot step {named(env)}; they are for gym:ID, or for a function")
    shaping, options = Shaping(step_penalty, reward_scale, guidance, replayed_only), Options.of(env_args, wrappers)
    if options and (is_atari(env) or is_arena(env) or named(env).startswith("jaxatari")):
        advice = "; gym:ale_py:ALE/Pong-v5 and its like take them" * is_atari(env)
        raise ValueError(f"env_args and wrappers are not for {named(env)}, which has rules of its own{advice}")
    rules: dict[str, Any] = {"sticky": sticky, "protocol": protocol, "exact": exact, "player": player}
    rules["in_order"] = in_order
    built: Environment
    if opponent is not None and not is_multi(env):
        raise ValueError(f"opponent is for games of several agents, and {named(env)} is not one")
    if is_multi(env):
        from jaxcade.envs.multi import registry

        unused = {"sticky": sticky, "exact": exact, "normalize": normalize, "level_replay": level_replay}
        if given := [name for name, value in (unused | {"layout": layout}).items() if value]:
            raise ValueError(f"{given[0]} is not for games of several agents, such as {named(env)}")
        built = registry.for_loops(env, num_envs, seed, render, options, factored, opponent)
    elif is_jax(env):
        from jaxcade.envs.functional.registry import for_loops

        ranking = level_replay if isinstance(level_replay, str) else "learnability"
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
    if not text and (reader := built.observer) and (rest := without_text(reader.space)) != reader.space:
        built.observe_by(Observer(rest, is_jax=reader.is_jax))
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
        from jaxcade.envs.observations.normalized import Normalized

        env = Normalized(env)
    env.shaping, env.recipe = shaping, recipe and functools.partial(_rebuilt, recipe, (shaping, options, masks, False))
    return env


def _rebuilt(recipe: Callable[..., Environment], finishes: tuple[Any, ...], **options: Any) -> Environment:
    return _finished(recipe(**options), *finishes)


def _lay_out(env: Environment, layout: str) -> None:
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
        from jaxcade.envs.atari.exact import ExactAtari
        from jaxcade.envs.atari.games import find_game
        from jaxcade.envs.atari.threaded import THREADED_SCREENS, Atari

        game = find_game(env)
        protocol = game.protocol(protocol or AtariProtocol(), sticky)
        game = game.seen_through(protocol.screen)
        if exact or protocol.screen not in THREADED_SCREENS:
            return ExactAtari(game, num_envs, seed, protocol)
        return Atari(game, num_envs, seed, protocol, render)

    from jaxcade.envs.gym import environment as gym

    refuse_sticky(sticky, env)
    if is_console(env):
        from jaxcade.envs.consoles import Console

        kind, _, rom = env.partition(":")
        factory = own[0].builder(functools.partial(Console, rom, console=kind), env, gym.keeping_score)
        return gym.from_factory(factory, num_envs, seed, env, processes)
    if exact:
        raise ValueError(f"exact is for Atari games; the games of {env} cannot be saved, so they restart on resuming")
    if is_arena(env):
        from jaxcade.envs.animalai.gymnasium_env import for_loops

        return for_loops(env.partition(":")[2], player, num_envs, seed, protocol or ArenaProtocol(), in_order)
    if isinstance(env, str):
        return gym.from_id(env.removeprefix("gym:"), num_envs, seed, render, processes, *own)
    return gym.from_object(env, num_envs, seed, processes, *own)


def _can_be_copied_elsewhere(env: Any) -> bool:
    if isinstance(env, str):
        return is_console(env) or (env.startswith("gym:") and not is_atari(env))
    return callable(env) and not is_jax(env)


def _is_unity(env: Any) -> bool:
    return isinstance(env, str) and env.startswith("animalai:")
