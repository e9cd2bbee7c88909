"""What a network knows of its environment, and whether it fits another."""

import logging
from dataclasses import replace
from typing import Any

import jax
import numpy as np

from jaxcade.controls import Controls, in_words
from jaxcade.envs.observations.screens import SCREENS
from jaxcade.envs.spec import ArenaProtocol, AtariProtocol, EnvSpec, Observation, warn_once
from jaxcade.handlers.random_streams import new_seed
from jaxcade.learners.settings.presets import FOR_ANY_ACTIONS
from jaxcade.masks import mask_of
from jaxcade.networks.blueprint import VALUES, map_shapes, outputs_for
from jaxcade.networks.model import Model
from jaxcade.networks.types import File, Tree


def protocol_of(cnn: Model) -> AtariProtocol | None:
    """Returns how Atari must be set up for these weights. A legacy file does not say, but its input shape does."""
    if cnn.environment:
        return EnvSpec.from_json(cnn.environment).atari
    if not cnn.was_loaded or isinstance(cnn.inpShape, dict):
        return None
    legacy = AtariProtocol(frame_skip=cnn.inpShape[1], screen="legacy")
    return replace(legacy, screen="early") if cnn.inpShape[2:] == SCREENS["early"].shape else legacy


def arena_protocol_of(cnn: Model) -> ArenaProtocol | None:
    return EnvSpec.from_json(cnn.environment).arena if cnn.environment else None


def normalization_of(cnn: Model) -> dict[str, Any] | None:
    """Returns the statistics that these weights' observations were scaled by, or None if they were not scaled."""
    return EnvSpec.from_json(cnn.environment).normalization if cnn.environment else None


def note_bursts(cnn: Model, spec: EnvSpec | None) -> None:
    """Notes an environment that gives bursts on weights that record none.

    A legacy file cannot say that its stack is the frames of one step, so the environment says it.
    """
    if spec and spec.gives_bursts and not cnn.environment:
        cnn.environment = spec.to_json()


def check_actions(cnn: Model, actions: int | Controls, game: str = "the game") -> None:
    if actions != cnn.action_form:
        raise ValueError(
            f"the network is for {in_words(cnn.action_form)}, and {game} has {actions}; use it on a game with as many"
        )


def _require_indices(spec: EnvSpec) -> None:
    if controls := spec.controls:
        others = (
            "ppo and grpo, with --model" if controls.text else "sac, reppo, " * (not controls.choices) + FOR_ANY_ACTIONS
        )
        raise ValueError(
            f"Q-learning needs a value for each action, and {spec.id or 'this environment'} has {controls}. "
            f"These learners can play it: {others}"
        )


def check_fit(cnn: Model, spec: EnvSpec, protocol: AtariProtocol | None, frame_shape: object) -> None:
    """Refuses an environment that does not fit the network, which knows this `protocol` and `frame_shape`."""
    name = spec.id or "this environment"
    check_actions(cnn, spec.action_form, name)
    if protocol and spec.atari and protocol.screen != spec.atari.screen:
        raise ValueError(
            f"these weights know the {protocol.screen} screen, not the {spec.atari.screen} one; "
            "make the environment with protocol=learner.protocol"
        )
    spec.warn_of_other_sprites((cnn.environment or {}).get("sprites", ""))
    names = tuple((cnn.environment or {}).get("action_names", ()))
    if names and spec.action_names not in ((), names) and not cnn.module.is_on_host:  # a language model reads them
        warn_once(f"these weights know actions by other names than {name} has now, so they may mean other things")
    if cnn.environment and bool(normalization_of(cnn)) != bool(spec.normalization):
        wanted = not spec.normalization
        raise ValueError(f"these weights know {'normalised' if wanted else 'raw'} observations; use normalize={wanted}")
    if (mask_of(frame_shape) is None) == bool(spec.masks):
        raise ValueError(
            f"these weights {'know no' if spec.masks else 'need'} action masks; use masks={not spec.masks}"
        )
    if (given := spec.map_parts(lambda part: part.shape)) != frame_shape:
        advice = spec.advice_on_layout(EnvSpec.from_json(cnn.environment)) if cnn.environment else ""
        raise ValueError(
            f"this network takes observations of shape {frame_shape}, and {name} gives {given}; "
            f"`for_env` builds a learner that fits{advice}"
        )


def note_environment(
    cnn: Model, spec: EnvSpec, protocol: AtariProtocol | None = None, stored: Observation = None
) -> None:
    """Refuses an environment that the network does not fit, and notes any other for the weights file.

    A learner with a replay gives the `protocol` that it was made for, and a frame as it is `stored` there.
    """
    if stored is None:
        skipped = 1 + len(_stack_axes(spec, cnn.frame_stack))
        check_fit(cnn, spec, protocol_of(cnn), map_shapes(lambda shape: shape[skipped:], cnn.inpShape))
    else:
        check_fit(cnn, spec, protocol, jax.tree.map(np.shape, stored))
        if jax.tree.map(np.result_type, spec.blank()) != jax.tree.map(np.result_type, stored):
            name = spec.id or "this environment"
            raise ValueError(f"{name} gives another type of observation than this learner stores; use `for_env`")
    cnn.environment = (
        spec.with_statistics_of(EnvSpec.from_json(known)) if (known := cnn.environment) else spec
    ).to_json()


def network_for(
    spec: EnvSpec, kind: Any, load: File | None, settings: Any, rng: np.random.RandomState, **options: Any
) -> Any:
    """Builds a network of the class `kind`, or loads one, which gets a new head if the number of actions differs."""
    seed, actions = new_seed(rng), spec.action_form
    if outputs_for(kind._defaults) == VALUES:
        _require_indices(spec)
    if load is None:
        if settings.network == "symbols" and any(len(part.shape) > 1 and part.dtype != "uint8" for part in spec.parts):
            raise ValueError("the symbols network is for boards of bytes; use the grid network")
        stack = _stack_axes(spec, getattr(settings, "frame_stack", 1))
        shapes = spec.map_parts(lambda part: (None, *stack, *part.shape))
        cnn = kind.of_shape(shapes, actions, settings=settings, seed=seed, **options)
    else:
        cnn = kind.from_file(load, settings=settings, seed=seed, **options)
        note_bursts(cnn, spec)
        if _needs_new_reward_unit(cnn, spec, settings):
            cnn.measure_rewards_afresh()
    if (known := cnn.action_form) != actions:
        cnn.renew_head(actions, seed)
    note_environment(cnn, spec)
    if known != actions:
        message = "the loaded weights are for %s, and %s has %s: their body is kept, and a new head starts"
        logging.getLogger(__name__).warning(message, in_words(known), spec.id or "this environment", actions)
    return cnn


def _needs_new_reward_unit(cnn: Model, spec: EnvSpec, settings: Any) -> bool:
    """Returns whether loaded weights must measure the unit of rewards afresh.

    Another game may pay in other units. Action values that were learned in points go on in points.
    """
    if cnn.settings.scale_rewards:
        return (cnn.environment or {}).get("id") != spec.id
    return settings.scale_rewards and outputs_for(cnn.settings) != VALUES


def frame_of(cnn: Model) -> Observation:
    """Returns a blank frame of the kind that the network's stacks are made of."""
    if not cnn.environment:
        is_bytes = cnn.settings.input_scaling != "none" and not isinstance(cnn.inpShape, dict) and len(cnn.inpShape) > 3
        return map_shapes(lambda shape: np.zeros(shape[2:], np.uint8 if is_bytes else np.float32), cnn.inpShape)
    spec = EnvSpec.from_json(cnn.environment)
    return spec.blank()[0] if spec.gives_bursts else spec.blank()


def blank_memory(cnn: Model, num_envs: int) -> Tree:
    """Returns empty frame stacks for so many environments, and any torso's blank cell."""
    stacks = map_shapes(lambda frame: np.zeros((num_envs, cnn.frame_stack, *frame.shape), frame.dtype), frame_of(cnn))
    return stacks, cnn.blank_cell(num_envs)


def blank_q_memory(cnn: Model, num_envs: int) -> Tree:
    """Returns the memory of a `CNN`, which is the frame stacks alone unless it has a torso."""
    stacks, cell = blank_memory(cnn, num_envs)
    return stacks if cell is None else (stacks, cell)


def _stack_axes(spec: EnvSpec, frame_stack: int) -> tuple[int, ...]:
    """Returns the axes that a stack has before those of an observation. A burst is a stack already, so it gets none."""
    return () if spec.gives_bursts else (frame_stack,)
