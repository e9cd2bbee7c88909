"""How saved weights meet a user's own environment: what reads its observations, and what its actions are."""

import sys
import warnings
from dataclasses import replace
from typing import Any, NamedTuple

import gymnasium
import numpy as np
from gymnasium import spaces

from jaxcade.controls import in_words
from jaxcade.envs.actions import Actions, actions_for
from jaxcade.envs.atari.reader import AtariReader
from jaxcade.envs.functional.base import JaxEnv
from jaxcade.envs.functional.fitting import observed_space
from jaxcade.envs.functional.vmap import Vmap
from jaxcade.envs.ids import is_jax
from jaxcade.envs.observations.own_spaces import OwnSpaces
from jaxcade.envs.observations.readers import NormalizingReader, Reader, SpaceReader
from jaxcade.envs.observations.spaces import as_known
from jaxcade.envs.observations.text import with_characters
from jaxcade.envs.observations.wrapper_statistics import LearningWrappers, has_normalizer, needs_normalizer, with_copies
from jaxcade.envs.spec import EnvSpec
from jaxcade.masks import without_mask
from jaxcade.seats import SEAT, TURN

_ADVICE = ". These weights do not record their environment's spaces; pass the environment as env="


class Interface(NamedTuple):
    reader: Reader
    actions: Actions
    """This mapping gives the environment's own action for each index or vector."""


def interface_for_play(spec: EnvSpec, frame_stack: int, env: Any = None) -> Interface:
    """Returns `interface_for` with any learned statistics in the wrappers of `env`, or else in the reader."""
    interface, statistics = interface_for(spec, frame_stack, env), spec.wrapper_statistics or {}
    for each in with_copies(env):
        LearningWrappers(each).write(statistics, frozen=True)
    if needs_normalizer(statistics) and not has_normalizer(env):
        return interface._replace(reader=NormalizingReader(interface.reader, statistics))
    return interface


def interface_for(spec: EnvSpec, frame_stack: int, env: Any = None) -> Interface:
    """Builds the interface for the spaces of `env`, or else for those that `spec` records or names."""
    recorded = OwnSpaces.from_json(spec.spaces) if spec.spaces else None
    own = recorded if env is None else _spaces_of(env, spec, _was_jax(spec, recorded, env))
    if isinstance(spec.observation, dict) and {SEAT, TURN} <= spec.observation.keys() and not own:
        return _for_rows(spec)
    if spec.controls and not own:
        raise ValueError(f"this agent has {spec.controls}{_ADVICE}")
    indices = actions_for(spaces.Discrete(len(spec.actions) or 1), entries=len(spec.actions))
    if spec.atari and spec.atari.screen not in ("ram", "objects"):
        reader = AtariReader(spec.atari, frame_stack, own.observation.shape if own else None)
        return Interface(reader, _actions(own, spec) if own else indices)
    if own:
        return _interface(own, spec)
    if spec.atari or spec.arena:  # their observations are never converted
        return Interface(SpaceReader.of_declared_space(None, spec), indices)
    if registered := _registered(spec):
        return registered
    if not _was_jax(spec, None, None):
        warnings.warn(
            f"this agent takes observations as {spec.map_parts(str)} and gives actions below {len(spec.actions)}, "
            f"which may not be the environment's own{_ADVICE}",
            stacklevel=3,
        )
    return Interface(SpaceReader.of_declared_space(None, spec, _ADVICE), indices)


def _for_rows(spec: EnvSpec) -> Interface:
    """Builds the interface for a game of several agents, whose observations and actions are those of `envs.make`."""
    space: spaces.Space = spaces.Discrete(len(spec.actions) or 1)
    if spec.controls:
        space = spaces.Box(-np.inf, np.inf, (spec.controls.size,))
    reader = SpaceReader.of_declared_space(None, replace(spec, observation=without_mask(spec.observation)))
    return Interface(reader, actions_for(space))


def _interface(own: OwnSpaces, spec: EnvSpec) -> Interface:
    if own.is_jax and not spec.layout:
        return Interface(SpaceReader.of_declared_space(own.observation, spec), _actions(own, spec))
    return Interface(SpaceReader.of_space(own.observation, spec, own.is_jax), _actions(own, spec))


def _actions(own: OwnSpaces, spec: EnvSpec) -> Actions:
    actions = actions_for(own.action, factored=bool(spec.controls), entries=len(spec.actions))
    if (form := actions.controls or len(actions.codes)) != spec.action_form:
        raise ValueError(
            f"these weights are for {in_words(spec.action_form)}, and the environment has {in_words(form)}"
        )
    return actions


def _was_jax(spec: EnvSpec, recorded: OwnSpaces | None, env: Any) -> bool:
    """Returns whether training converted observations by the rules for JAX environments.

    `env` decides only where the weights cannot say.
    """
    if recorded:
        return recorded.is_jax
    return bool(spec.normalization or spec.arena) or is_jax(spec.id or env)


def _spaces_of(env: Any, spec: EnvSpec, was_jax: bool) -> OwnSpaces:
    env = env.first if isinstance(env, Vmap) else env
    prefix = "single_" if hasattr(env, "single_action_space") else ""
    observation, action = (getattr(env, f"{prefix}{name}_space", None) for name in ("observation", "action"))
    if not (isinstance(observation, spaces.Space) and isinstance(action, spaces.Space)):
        raise TypeError(f"env must be an environment with Gymnasium's spaces, as from gymnasium.make, not {env!r}")
    if spec.layout and isinstance(env, JaxEnv):
        observation = observed_space(env, "this environment")
    return OwnSpaces(as_known(with_characters(observation), spec), action, was_jax)


def _registered(spec: EnvSpec) -> Interface | None:
    """Builds the interface from the Gymnasium id that the weights name.

    It returns None unless making that id imports none of a user's code and the environment still fits.
    """
    entry = gymnasium.registry.get(spec.id.rpartition(":")[2]) if spec.id.startswith("gym:") else None
    if entry is None:
        return None
    sources = [entry.entry_point, *(wrapper.entry_point for wrapper in entry.additional_wrappers)]
    modules = [source.partition(":")[0] for source in sources if isinstance(source, str)]
    if not all(module.startswith("gymnasium.") or module in sys.modules for module in modules):
        return None
    try:
        with gymnasium.make(entry) as env:
            return _interface(_spaces_of(env, spec, was_jax=False), spec)
    except (gymnasium.error.Error, ImportError, ValueError):
        return None
