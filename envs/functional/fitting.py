"""Fits a user's JAX environment to the learners: observations become frames and vectors, and indices its actions."""

import logging
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from gymnasium import spaces

from jaxcade import masks
from jaxcade.envs.actions import Actions, actions_for
from jaxcade.envs.checks import BrokenEnvironment
from jaxcade.envs.functional.adapters import Envelope, Gymnax
from jaxcade.envs.functional.base import Info, JaxEnv, Key, State, Wrapper, static, strongly_typed, widened
from jaxcade.envs.functional.observations import ObservationWrapper
from jaxcade.envs.observations.spaces import Observer, leaves, map_leaves, part_name, pick, space_of
from jaxcade.envs.observations.text import Characters, with_characters
from jaxcade.envs.spec import Observation

_KEY = np.zeros(2, np.uint32)


class Fitted(ObservationWrapper):
    observer: Observer = static()
    actions: Actions = static()

    def init(self, key: Key) -> tuple[State, Info]:
        state, info = super().init(key)
        return widened(state, lambda state: self.step(state, jnp.asarray(self.actions.first))[0]), info

    def reset(self, state: State, key: Key) -> tuple[State, Info]:
        new, info = super().reset(state, key)
        return strongly_typed(new, state), info

    def observe(self, obs: Observation) -> Observation:
        batch = map_leaves(lambda path, _: jnp.asarray(pick(obs, path))[None], self.observer.space)
        return jax.tree.map(lambda part: part[0], self.observer(batch))

    def step(self, state: State, action: jax.Array) -> tuple[State, Info]:
        return super().step(state, action if self.actions.are_indices else self.actions[action])

    def _seen(self, state: State, info: Info) -> tuple[State, Info]:
        is_observed = info.action_mask is None and isinstance(info.obs, dict)
        return super()._seen(state, info.replace(action_mask=info.obs.get(masks.NAME)) if is_observed else info)


def innermost(env: JaxEnv) -> JaxEnv:
    return innermost(env.env) if isinstance(env, Wrapper) else env


def observed_space(env: JaxEnv, name: str) -> spaces.Space:
    """Returns the declared space with the shapes and types that the game really gives, which many suites get wrong."""
    declared, actions = with_characters(env.observation_space), actions_for(env.action_space, name)
    state, start = _traced(name, 0, env.init, _KEY)
    given = _arrays(name, 0, declared, start.obs)
    later = _arrays(name, 1, declared, _traced(name, 1, env.step, state, actions[jnp.asarray(actions.first)])[1].obs)

    def observed(path: tuple[Any, ...], leaf: Any) -> spaces.Space:
        called, first, second = f"its observation {part_name(path)}".strip(), given[path], later[path]
        if first.shape != second.shape or (first.dtype.kind in "bu" and second.dtype.kind == "f"):
            fault = f"{called} is {second.dtype} of shape {second.shape}, and was {first.dtype} of shape {first.shape}"
            raise BrokenEnvironment.at(name, 1, fault)
        if isinstance(leaf, spaces.Discrete) and first.size != 1:
            raise BrokenEnvironment.at(name, 0, f"{called} has the shape {first.shape}, and must be one of {leaf}")
        if isinstance(leaf, Characters):
            if first.shape != leaf.shape:
                raise BrokenEnvironment.at(name, 0, f"{called} must be the {leaf.shape[0]} code points of a {leaf}")
            return leaf
        if first.shape != leaf.shape and not isinstance(innermost(env), Gymnax | Envelope):
            logging.getLogger(__name__).warning(
                "%s declares the shape %s, and %s has %s", name, leaf.shape, called, first.shape
            )
        return _as_given(leaf, first)

    return space_of(map_leaves(observed, declared))


def _traced(name: str, step: int, method: Any, *arguments: Any) -> tuple[State, Info]:
    def checked(*arguments: Any) -> tuple[State, Info]:
        try:
            result = method(*arguments)
        except SystemExit as error:
            raise BrokenEnvironment.at(name, step, f"it called sys.exit({error.code!r})") from error
        if not (isinstance(result, tuple) and len(result) == 2 and isinstance(result[1], Info)):
            raise BrokenEnvironment.at(name, step, f"{method.__name__} must return (state, Info.of(obs, ...))")
        info = result[1]
        if any(map(jnp.ndim, (info.reward, info.terminated, info.truncated, info.life_lost))):
            raise BrokenEnvironment.at(name, step, "its reward and its flags must each be a single number")
        return result

    return jax.eval_shape(checked, *arguments)


def _arrays(name: str, step: int, space: spaces.Space, obs: Observation) -> dict[tuple[Any, ...], Any]:
    try:
        arrays = jax.eval_shape(lambda obs: [jnp.asarray(pick(obs, path)) for path, _ in leaves(space)], obs)
    except (IndexError, KeyError, TypeError, ValueError):
        raise BrokenEnvironment.at(name, step, f"its observation must be arrays in the form of {space}") from None
    return {path: array for (path, _), array in zip(leaves(space), arrays, strict=True)}


def _as_given(space: Any, array: Any) -> spaces.Space:
    is_bytes, is_declared_bytes = (each in (np.uint8, bool) for each in (array.dtype, space.dtype))
    if isinstance(space, spaces.Discrete) or (isinstance(space, spaces.MultiDiscrete) and array.shape == space.shape):
        return space
    if (array.shape, is_bytes) == (space.shape, is_declared_bytes):
        return space
    low, high = (np.min(space.low), np.max(space.high)) if isinstance(space, spaces.Box) else (0, 1)
    if is_bytes:
        return spaces.Box(0, 1 if array.dtype == bool else 255, array.shape, array.dtype.type)
    return spaces.Box(float(low), float(high), array.shape, np.float32)
