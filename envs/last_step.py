"""Shows an agent its last action and the reward for it, which a torso can then remember."""

from typing import Any

import gymnasium
import jax
import jax.numpy as jnp
import numpy as np
from gymnasium import spaces

from jaxcade.envs.functional.base import Info, JaxEnv, Key, State, Wrapper

_SEEN, _ACTION, _REWARD = "observation", "last_action", "last_reward"


def LastStep(env: Any) -> Any:
    """Wraps a Gymnasium or a JAX environment. Its observation becomes a dict with `last_action` and `last_reward`.

    A choice is one-hot, and both are zeros as an episode starts.
    """
    return _ForJax(env) if isinstance(env, JaxEnv) else _ForGymnasium(env)


def _space(env: Any) -> spaces.Dict:
    seen = env.observation_space
    own: Any = spaces.flatten_space(env.action_space)
    action = spaces.Box(np.minimum(own.low, 0).astype(np.float32), np.maximum(own.high, 0).astype(np.float32))
    parts = dict(seen) if isinstance(seen, spaces.Dict) else {_SEEN: seen}
    return spaces.Dict(parts | {_ACTION: action, _REWARD: spaces.Box(-np.inf, np.inf, (1,))})


def _joined(seen: Any, action: Any, reward: Any) -> dict[str, Any]:
    return (seen if isinstance(seen, dict) else {_SEEN: seen}) | {_ACTION: action, _REWARD: reward}


class _ForGymnasium(gymnasium.Wrapper):
    def __init__(self, env: gymnasium.Env) -> None:
        super().__init__(env)
        self.observation_space = _space(env)
        self._no_action = np.zeros(spaces.flatdim(env.action_space), np.float32)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        seen, info = self.env.reset(seed=seed, options=options)
        return _joined(seen, self._no_action.copy(), np.zeros(1, np.float32)), info

    def step(self, action: Any) -> Any:
        seen, reward, *rest = self.env.step(action)
        flat = np.asarray(spaces.flatten(self.action_space, action), np.float32)
        return _joined(seen, flat, np.array([reward], np.float32)), reward, *rest


class _ForJax(Wrapper):
    @property
    def observation_space(self) -> spaces.Space:
        return _space(self.env)

    def init(self, key: Key) -> tuple[State, Info]:
        return self._shown(*self.env.init(key), jnp.zeros(spaces.flatdim(self.action_space)))

    def reset(self, state: State, key: Key) -> tuple[State, Info]:
        return self._shown(*self.env.reset(state, key), jnp.zeros(spaces.flatdim(self.action_space)))

    def step(self, state: State, action: jax.Array) -> tuple[State, Info]:
        return self._shown(*self.env.step(state, action), _flat(self.action_space, action))

    def _shown(self, state: State, info: Info, action: jax.Array) -> tuple[State, Info]:
        return state, info.replace(obs=_joined(info.obs, action, info.reward[None]))


def _flat(space: spaces.Space, action: Any) -> jax.Array:
    """Flattens an action like Gymnasium's `flatten`, which cannot be traced."""
    if isinstance(space, spaces.Dict | spaces.Tuple):
        parts: Any = space.items() if isinstance(space, spaces.Dict) else enumerate(space)
        return jnp.concatenate([_flat(part, action[name]) for name, part in parts])
    if isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
        sizes = np.ravel(space.n if isinstance(space, spaces.Discrete) else space.nvec)
        return jnp.concatenate(list(map(jax.nn.one_hot, jnp.ravel(action - space.start), sizes.tolist())))
    return jnp.ravel(action).astype(jnp.float32)
