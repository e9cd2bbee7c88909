"""Our JAX environments behind Gymnasium's interfaces."""

from typing import Any

import gymnasium
import jax
import numpy as np
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, VectorEnv

from jaxcade import texts
from jaxcade.envs.functional.base import JaxEnv, State
from jaxcade.envs.functional.episodes import AutoReset
from jaxcade.envs.functional.vmap import Vmap
from jaxcade.envs.meanings import names_given_by
from jaxcade.envs.observations.text import Characters
from jaxcade.envs.spec import Observation

_DRAWING = {"render_modes": ["rgb_array"], "render_fps": 15}


class _Played:
    """This helper holds the state of an environment's pure functions."""

    def __init__(self, env: JaxEnv) -> None:
        self._init, self._reset = jax.jit(env.init), jax.jit(env.reset)
        self._step, self._render = jax.jit(env.step), jax.jit(env.render)
        self._state: State = None

    def reset(self, rng: np.random.Generator, afresh: bool) -> Observation:
        key = rng.integers(2**32, size=2, dtype=np.uint32)
        self._state, info = self._init(key) if afresh or self._state is None else self._reset(self._state, key)
        return info.obs

    def step(self, action: Any) -> Any:
        if self._state is None:
            raise gymnasium.error.ResetNeeded("reset the environment before its first step")
        self._state, info = self._step(self._state, action)
        return jax.device_get(info)

    def render(self) -> np.ndarray:
        if (picture := self._render(self._state)) is None:
            raise NotImplementedError("this environment draws no picture")
        return np.array(picture)


class GymnasiumEnv(gymnasium.Env):
    """This Gymnasium environment plays one JAX game.

    A `reset` with a seed starts from nothing, and one without keeps what outlives an episode.
    """

    def __init__(self, env: JaxEnv, render_mode: str | None = None) -> None:
        self._played, self.render_mode, self.metadata = _Played(env), render_mode, dict(_DRAWING)
        self.observation_space, self.action_space = env.observation_space, env.action_space
        self.action_names = names_given_by(env)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        return _member(self.observation_space, self._played.reset(self.np_random, seed is not None)), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        info = self._played.step(_as_arrays(self.action_space, action))
        endings = bool(info.terminated), bool(info.truncated)
        return _member(self.observation_space, info.obs), float(info.reward), *endings, {}

    def render(self) -> Any:
        return self._played.render() if self.render_mode else None


class GymnasiumVectorEnv(VectorEnv):
    """This vector environment steps `num_envs` copies of one game in one compiled call.

    They restart in the step in which they end.
    """

    def __init__(self, env: JaxEnv, num_envs: int) -> None:
        batch = Vmap(AutoReset(env), num_envs)
        self._played, self.num_envs = _Played(batch), num_envs
        self.metadata = {"autoreset_mode": AutoresetMode.SAME_STEP}
        self.single_observation_space, self.single_action_space = env.observation_space, env.action_space
        self.observation_space, self.action_space = batch.observation_space, batch.action_space
        self.action_names = names_given_by(env)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        if options and "reset_mask" in options:
            raise ValueError("these copies restart by themselves, and take no reset_mask")
        super().reset(seed=seed)
        return _member(self.observation_space, self._played.reset(self.np_random, seed is not None)), {}

    def step(self, actions: Any) -> tuple[Any, Any, Any, Any, dict[str, Any]]:
        info = self._played.step(_as_arrays(self.single_action_space, actions))
        extras: dict[str, Any] = {}
        for lane in np.flatnonzero(info.ended).tolist():
            last = _member(self.single_observation_space, jax.tree.map(lambda part: part[lane], info.final.obs))  # noqa: B023
            extras = self._add_info(extras, {"final_obs": last, "final_info": {}}, lane)
        outcome = np.array(info.reward, float), np.array(info.terminated), np.array(info.truncated)
        return _member(self.observation_space, info.obs), *outcome, extras


def _as_arrays(space: spaces.Space, action: Any) -> Any:
    return Characters(space.max_length).encoded(action) if isinstance(space, spaces.Text) else action


def _member(space: spaces.Space, obs: Observation) -> Any:
    """Returns a copy of an observation, with the space's own types."""
    if isinstance(space, spaces.Dict):
        return {name: _member(part, obs[name]) for name, part in space.items()}
    if isinstance(space, spaces.Tuple):
        return tuple(map(_member, space, obs))
    if isinstance(space, spaces.Text):
        return texts.decode(obs)[0]
    array = np.array(obs, space.dtype)
    return array[()] if isinstance(space, spaces.Discrete) else array
