"""N copies of a JAX environment, as the pure functions that both loops call."""

import math
from typing import Any

import jax
import numpy as np

from jaxcade.envs.actions import Actions
from jaxcade.envs.base import Step
from jaxcade.envs.functional.base import JaxEnv, Key, Totals, Wrapper, is_typed, raw
from jaxcade.envs.functional.episodes import AutoReset, EpisodeStatistics, Truncation
from jaxcade.envs.functional.fitting import Fitted
from jaxcade.envs.functional.observations import NormalizeObservation
from jaxcade.envs.functional.vmap import Vmap
from jaxcade.envs.spaces import Observer
from jaxcade.envs.spec import MAX_EPISODE_STEPS, ArraySpec, Observation

MAX_NORMALIZED_FEATURES = 4096
Arrays = list[jax.Array]


class Games:
    """Their state is a flat list of plain arrays, which is quick to pass to a compiled call and can be saved.

    Without an `observer`, the environment gives frames and vectors and takes indices already.
    """

    def __init__(
        self,
        env: JaxEnv,
        num_envs: int,
        normalize: bool,
        max_steps: int = MAX_EPISODE_STEPS,
        observer: Observer | None = None,
    ) -> None:
        self.observer, self._arguments = observer, (env, num_envs, normalize, max_steps)
        batch, normalize = batch_of(env, num_envs), normalize or isinstance(env, NormalizeObservation)
        self.action_space = batch.first.action_space
        actions = Actions(self.action_space)
        self.num_envs, self.num_actions, self.normalizes = batch.batch_size, len(actions), normalize
        game = Fitted(batch.env, observer, actions) if observer else batch.env
        batch = batch.replace(env=AutoReset(EpisodeStatistics(Truncation(game, max_steps))))
        self.env: JaxEnv = NormalizeObservation(batch) if normalize else batch
        state, info = jax.eval_shape(self.env.init, np.zeros(2, np.uint32))
        self._shapes, self._structure = jax.tree.flatten(state)
        self.observation = jax.tree.map(lambda part: ArraySpec.of(part, batch_axes=1), info.obs)
        features = sum(math.prod(part.shape[1:]) for part in jax.tree.leaves(info.obs))
        if normalize and features > MAX_NORMALIZED_FEATURES:
            raise ValueError(
                f"normalize is for up to {MAX_NORMALIZED_FEATURES:,} features, not {features:,}; "
                "for frames, use input_scaling centred"
            )
        self.init, self.reset = jax.jit(self._init), jax.jit(self._reset)
        self.step, self.render = jax.jit(self._step), jax.jit(self._render)

    def observed_by(self, observer: Observer) -> "Games":
        return Games(*self._arguments, observer)

    def pack(self, state: Any) -> Arrays:
        return list(map(raw, jax.tree.leaves(state)))

    def unpack(self, arrays: Arrays) -> Any:
        pairs = zip(arrays, self._shapes, strict=True)
        leaves = [jax.random.wrap_key_data(x) if is_typed(like) else x for x, like in pairs]
        return jax.tree.unflatten(self._structure, leaves)

    def _init(self, key: Key) -> tuple[Arrays, Observation]:
        state, info = self.env.init(key)
        return self.pack(state), info.obs

    def _reset(self, arrays: Arrays, key: Key) -> tuple[Arrays, Observation]:
        state, info = self.env.reset(self.unpack(arrays), key)
        return self.pack(state), info.obs

    def _step(self, arrays: Arrays, actions: jax.Array) -> tuple[Arrays, Step, Totals]:
        """Also gives each episode's totals, which are its score and length where it has just ended."""
        state, info = self.env.step(self.unpack(arrays), actions)
        endings: Any = info.terminated, info.truncated & ~info.terminated
        life_lost, valid = info.life_lost & ~info.ended, jax.numpy.ones_like(info.ended)
        fields: Any = info.obs, info.reward, *endings, info.final.obs, life_lost, valid
        return self.pack(state), Step(*fields), info.final.stats

    def _render(self, arrays: Arrays) -> jax.Array | None:
        return self.env.render(self.unpack(arrays))


def batch_of(env: JaxEnv, num_envs: int) -> Vmap:
    """Without any normalisation around it."""
    env = env.env if isinstance(env, NormalizeObservation) else env
    batch = env if isinstance(env, Vmap) else Vmap(env, num_envs)
    if num_envs not in (1, batch.batch_size):
        raise ValueError(f"num_envs is {num_envs}, but this environment's batch_size is {batch.batch_size}")
    _check_is_bare(batch.env)
    return batch


def _check_is_bare(env: JaxEnv) -> None:
    while isinstance(env, Wrapper):
        if isinstance(env, AutoReset | Vmap | NormalizeObservation):
            raise ValueError(
                f"{type(env).__name__} is out of place: leave AutoReset to `make`, and put Vmap outside all "
                "wrappers but NormalizeObservation"
            )
        env = env.env
