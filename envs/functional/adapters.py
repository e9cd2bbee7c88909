"""Other libraries' JAX environments behind our interface."""

from typing import Any

import jax
import numpy as np
from flax import struct
from gymnasium import spaces

from jaxcade.envs.functional.base import Info, JaxEnv, Key, State, any_action, next_key, raw, strongly_typed, widened
from jaxcade.envs.names import closest, import_extra


class Gymnax(JaxEnv):
    """This adapter runs a gymnax environment without its own restarts.

    `params` are traced, so they may differ between copies.
    """

    env: Any = struct.field(pytree_node=False)
    params: Any

    @classmethod
    def named(cls, name: str, **arguments: Any) -> "Gymnax":
        """Builds a gymnax environment by name.

        An argument is one of its parameters, or else goes to its constructor.
        """
        gymnax = import_extra("gymnax", "gymnax")
        name = closest(name, gymnax.registered_envs, "gymnax environment")
        known = vars(gymnax.make(name)[1])
        env, params = gymnax.make(name, **{key: value for key, value in arguments.items() if key not in known})
        return cls(env, params.replace(**{key: value for key, value in arguments.items() if key in known}))

    @property
    def time_limit(self) -> int:
        return int(np.max(getattr(self.params, "max_steps_in_episode", 0)))

    def init(self, key: Key) -> tuple[State, Info]:
        reset_key, step_key = jax.random.split(key)
        obs, game = self.env.reset_env(reset_key, self.params)

        def step(start: Any) -> Any:
            return self.env.step_env(reset_key, start[1], any_action(self), self.params)[:2]

        # A start's Python numbers may be whole where a step's are not, so a step decides the types.
        later = jax.tree.map(jax.numpy.zeros_like, jax.eval_shape(step, (obs, game)))
        obs, game = widened(strongly_typed((obs, game), later), step)
        return (game, raw(step_key)), Info.of(obs)

    def step(self, state: State, action: jax.Array) -> tuple[State, Info]:
        obs, game, reward, terminated, _ = self.env.step_env(state[1], state[0], action, self.params)
        info = Info.of(strongly_typed(obs), reward, terminated, self.env.is_truncated(game, self.params))
        return (strongly_typed(game, state[0]), next_key(state[1])), info

    @property
    def observation_space(self) -> spaces.Space:
        with jax.core.eval_context():
            return _space(self.env.observation_space(self.env.default_params))

    @property
    def action_space(self) -> spaces.Space:
        with jax.core.eval_context():
            return _space(self.env.action_space(self.env.default_params))


class Envelope(JaxEnv):
    """This adapter runs a jax-envelope environment of one game, without its autoreset or vmap wrappers."""

    env: Any

    def init(self, key: Key) -> tuple[State, Info]:
        state, info = self.env.init(_typed(key))
        if hasattr(info, "final"):
            raise ValueError("this jax-envelope environment restarts by itself; leave out its autoreset wrapper")
        state = widened(state, lambda state: self.env.step(state, any_action(self))[0])
        return state, Info.of(strongly_typed(info.obs))

    def reset(self, state: State, key: Key) -> tuple[State, Info]:
        new, info = self.env.reset(state=state, key=_typed(key))  # by name, as its releases differ in the order
        return strongly_typed(new, state), Info.of(strongly_typed(info.obs))

    def step(self, state: State, action: jax.Array) -> tuple[State, Info]:
        new, info = self.env.step(state, action)
        return strongly_typed(new, state), Info.of(
            strongly_typed(info.obs), info.reward, info.terminated, info.truncated
        )

    @property
    def observation_space(self) -> spaces.Space:
        with jax.core.eval_context():
            return _space(self.env.observation_space)

    @property
    def action_space(self) -> spaces.Space:
        return _space(self.env.action_space)


def _typed(key: Key) -> Key:
    return jax.random.wrap_key_data(raw(key))


def _space(space: Any) -> spaces.Space:
    """Converts a gymnax or jax-envelope space to Gymnasium's.

    Both libraries' spaces have the same attributes, but for what holds the parts.
    """
    parts = getattr(space, "spaces", getattr(space, "tree", space))
    if isinstance(parts, dict):
        return spaces.Dict({name: _space(part) for name, part in parts.items()})
    if isinstance(parts, list | tuple):
        return spaces.Tuple(map(_space, parts))
    if hasattr(space, "n"):
        return spaces.MultiDiscrete(np.asarray(space.n)) if np.ndim(space.n) else spaces.Discrete(int(space.n))
    if not hasattr(space, "low"):
        raise ValueError(f"the space {space} is not supported; give one game, with arrays or dicts of them")
    low, high = (np.broadcast_to(np.asarray(bound, space.dtype), space.shape) for bound in (space.low, space.high))
    return spaces.Box(low, high, dtype=low.dtype.type)
