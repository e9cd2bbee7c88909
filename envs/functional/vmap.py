"""Wrappers that run a batch of games."""

from collections.abc import Callable
from typing import Any, ClassVar

import jax
from gymnasium import spaces
from gymnasium.vector.utils import batch_space

from jaxcade.envs.functional.base import Info, JaxEnv, Key, State, Wrapper, is_typed, static


class Vmap(Wrapper):
    """This wrapper runs `batch_size` copies of one environment.

    It takes one key or a key for each copy, typed or legacy.
    """

    batch_size: int = static()
    _env_axis: ClassVar[int | None] = None

    def __post_init__(self) -> None:
        if self.batch_size < 1:
            raise ValueError(f"batch_size must be at least 1, not {self.batch_size}")

    @property
    def first(self) -> JaxEnv:
        """Returns the environment of copy 0."""
        return self.env

    def init(self, key: Key) -> tuple[State, Info]:
        return self._each(lambda env, key: env.init(key), self._keys(key))

    def reset(self, state: State, key: Key) -> tuple[State, Info]:
        return self._each(lambda env, state, key: env.reset(state, key), state, self._keys(key))

    def step(self, state: State, action: jax.Array) -> tuple[State, Info]:
        self._check("actions", jax.numpy.shape(action)[:1])
        return self._each(lambda env, state, action: env.step(state, action), state, action)

    @property
    def observation_space(self) -> spaces.Space:
        return batch_space(self.first.observation_space, self.batch_size)

    @property
    def action_space(self) -> spaces.Space:
        return batch_space(self.first.action_space, self.batch_size)

    def render(self, state: State) -> jax.Array | None:
        """Returns the picture of copy 0."""
        return self.first.render(_first(state))

    def _each(self, function: Callable, *batches: Any) -> Any:
        return jax.vmap(function, (self._env_axis, *[0] * len(batches)))(self.env, *batches)

    def _keys(self, key: Key) -> Key:
        shape = key.shape if is_typed(key) else key.shape[:-1]
        if not shape:
            return jax.random.split(key, self.batch_size)
        self._check("keys", shape)
        return key

    def _check(self, what: str, shape: tuple[int, ...]) -> None:
        if shape != (self.batch_size,):
            raise ValueError(
                f"got a batch of {' x '.join(map(str, shape or (1,)))} {what}, and batch_size is {self.batch_size}"
            )


class VmapParameters(Vmap):
    """This wrapper runs copies with parameters of their own.

    `env` is from `jax.vmap(build)(parameters)`, and has a leading axis.
    """

    _env_axis = 0

    @property
    def first(self) -> JaxEnv:
        return _first(self._checked_env())

    def _each(self, function: Callable, *batches: Any) -> Any:
        self._checked_env()
        return super()._each(function, *batches)

    def _checked_env(self) -> JaxEnv:
        for leaf in jax.tree.leaves(self.env):
            self._check("parameters", jax.numpy.shape(leaf)[:1])
        return self.env


def _first(batch: Any) -> Any:
    return jax.tree.map(lambda part: part[0], batch)
