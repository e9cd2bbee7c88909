"""N copies of a JAX environment, as the pure functions that both loops call."""

import math
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxcade.envs.actions import actions_for
from jaxcade.envs.base import Step
from jaxcade.envs.functional.base import Info, JaxEnv, Key, Wrapper, is_typed, raw
from jaxcade.envs.functional.episodes import AutoReset, EpisodeStatistics, Truncation, time_limit_of
from jaxcade.envs.functional.fitting import Fitted
from jaxcade.envs.functional.levels import Errors, with_values
from jaxcade.envs.functional.observations import NormalizeObservation, check_can_normalize
from jaxcade.envs.functional.vmap import Vmap
from jaxcade.envs.meanings import names_given_by
from jaxcade.envs.observations.spaces import Observer
from jaxcade.envs.spec import ArraySpec, Observation, most_steps
from jaxcade.masks import with_mask

Arrays = list[jax.Array]


class Endings(NamedTuple):
    """The endings describe each copy's episode, where one has just ended."""

    score: jax.Array
    length: jax.Array
    numbers: dict[str, jax.Array]
    trace: Any = None


class Games:
    """This class runs N copies of a JAX environment through pure functions.

    Their state is a flat list of plain arrays, which is quick to pass to a compiled call and can be saved. Without an
    `observer`, the environment gives frames and vectors and takes indices already.
    """

    def __init__(
        self,
        env: JaxEnv,
        num_envs: int,
        normalize: bool,
        max_steps: int | None = None,
        observer: Observer | None = None,
        factored: bool = False,
        mask_entries: int = 0,
    ) -> None:
        """Builds the batch. With `mask_entries`, observations carry the game's masks, which have that many entries."""
        self._arguments = env, num_envs, normalize, max_steps
        self.observer, self._factored = observer, factored
        batch, normalize = batch_of(env, num_envs), normalize or isinstance(env, NormalizeObservation)
        self.action_space, self.action_names = batch.first.action_space, names_given_by(batch.first)
        self.actions = actions_for(self.action_space, factored=factored, entries=mask_entries)
        self.num_envs, self.normalizes = batch.batch_size, normalize
        self.time_limit = time_limit_of(batch.env)
        game = Fitted(batch.env, observer, self.actions) if observer else batch.env
        batch = batch.replace(
            env=AutoReset(EpisodeStatistics(Truncation(game, max_steps or most_steps(self.time_limit))))
        )
        self.env: JaxEnv = NormalizeObservation(batch) if normalize else batch
        state, info = jax.eval_shape(self.env.init, np.zeros(2, np.uint32))
        self._shapes, self._structure = jax.tree.flatten(state)
        parts = jax.tree.leaves(state, is_leaf=lambda part: isinstance(part, Errors))
        self.wants_values = any(isinstance(part, Errors) for part in parts)
        self.number_names, self.has_points = tuple(info.numbers or ()), info.points is not None
        self.offers_masks = info.action_mask is not None and self.actions.has_choices
        self.masks = bool(mask_entries)
        self._mask_entries = info.action_mask.size // self.num_envs if self.offers_masks else 0
        self.observation = jax.tree.map(lambda part: ArraySpec.of(part, 1), jax.eval_shape(self._observation, info))
        if normalize:
            check_can_normalize(sum(math.prod(part.shape[1:]) for part in jax.tree.leaves(info.obs)))
        self.init, self.reset = jax.jit(self._init), jax.jit(self._reset, static_argnames="group_size")
        self.step, self.render = jax.jit(self._step), jax.jit(self._render)

    def observed_by(self, observer: Observer | None, masks: bool) -> "Games":
        return Games(*self._arguments, observer, self._factored, self._mask_entries * masks)

    def _observation(self, info: Info) -> Observation:
        if not self.masks:
            return info.obs
        return with_mask(info.obs, self.actions.legal(info.action_mask.reshape(self.num_envs, -1)).astype(np.uint8))

    def pack(self, state: Any) -> Arrays:
        return list(map(raw, jax.tree.leaves(state)))

    def unpack(self, arrays: Arrays) -> Any:
        pairs = zip(arrays, self._shapes, strict=True)
        leaves = [jax.random.wrap_key_data(x) if is_typed(like) else x.astype(like.dtype) for x, like in pairs]
        return jax.tree.unflatten(self._structure, leaves)

    def _init(self, key: Key) -> tuple[Arrays, Observation]:
        state, info = self.env.init(key)
        return self.pack(state), self._observation(info)

    def _reset(self, arrays: Arrays, key: Key, group_size: int = 1) -> tuple[Arrays, Observation]:
        """Starts new episodes, of which each `group_size` in a row begin alike."""
        if group_size > 1:
            key = jax.random.split(key, self.num_envs // group_size).repeat(group_size, 0)
        state, info = self.env.reset(self.unpack(arrays), key)
        return self.pack(state), self._observation(info)

    def _step(self, arrays: Arrays, actions: jax.Array, values: Any = None) -> tuple[Arrays, Step, Endings]:
        """Steps every copy. `values` holds the learner's values and its discount, for level replay."""
        state = self.unpack(arrays)
        state, info = self.env.step(with_values(state, *values) if values else state, actions)
        endings: Any = info.terminated, info.truncated & ~info.terminated
        life_lost, valid = info.life_lost & ~info.ended, jax.numpy.ones_like(info.ended)
        fields: Any = self._observation(info), info.reward, *endings, self._observation(info.final), life_lost, valid
        totals, numbers = info.final.stats, info.numbers or {}
        if tuple(sorted(numbers)) != self.number_names:
            raise ValueError(f"step reports the numbers {list(numbers)}, and init must report the same ones")
        return self.pack(state), Step(*fields), Endings(totals.reward, totals.length, numbers, info.trace)

    def _render(self, arrays: Arrays) -> jax.Array | None:
        return self.env.render(self.unpack(arrays))


def batch_of(env: JaxEnv, num_envs: int) -> Vmap:
    """Returns the environment as a `Vmap` batch, without any normalisation around it."""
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
