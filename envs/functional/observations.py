"""Wrappers that change what the agent sees."""

from abc import abstractmethod
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from gymnasium import spaces
from jax.flatten_util import ravel_pytree

from jaxcade.envs.functional.base import Info, Key, Nested, State, StatefulWrapper, Wrapper
from jaxcade.envs.observations.spaces import is_discrete, leaves, one_hot, pick
from jaxcade.envs.spec import Observation
from jaxcade.texts import is_marked

_LARGEST_DEVIATION = 10.0
"""Scaled features are clipped to this, or one that has hardly moved would drown the others when it does."""
MAX_NORMALIZED_FEATURES = 4096


def check_can_normalize(features: int) -> None:
    if features > MAX_NORMALIZED_FEATURES:
        raise ValueError(
            f"normalize is for up to {MAX_NORMALIZED_FEATURES:,} features, not {features:,}; "
            "for frames, use input_scaling centred"
        )


def _with_observations(function: Callable[[Observation], Observation], info: Info) -> Info:
    final = info.final and _with_observations(function, info.final)
    return info.replace(obs=function(info.obs), final=final)


class ObservationWrapper(Wrapper):
    """This wrapper passes each observation of one game, `final.obs` too, through `observe`."""

    @abstractmethod
    def observe(self, obs: Observation) -> Observation: ...

    def init(self, key: Key) -> tuple[State, Info]:
        return self._seen(*self.env.init(key))

    def reset(self, state: State, key: Key) -> tuple[State, Info]:
        return self._seen(*self.env.reset(state, key))

    def step(self, state: State, action: jax.Array) -> tuple[State, Info]:
        return self._seen(*self.env.step(state, action))

    def _seen(self, state: State, info: Info) -> tuple[State, Info]:
        return state, _with_observations(self.observe, info)


class FlattenObservation(ObservationWrapper):
    """This wrapper makes an observation one float32 vector, with discrete parts one-hot. It goes inside `Vmap`."""

    def observe(self, obs: Observation) -> jax.Array:
        parts = [(leaf, jnp.asarray(pick(obs, path))[None]) for path, leaf in leaves(self.env.observation_space)]
        return jnp.concatenate(
            [one_hot(*part)[0] if is_discrete(part[0]) else part[1].ravel() for part in parts], dtype="f"
        )

    @property
    def observation_space(self) -> spaces.Box:
        flat: Any = spaces.flatten_space(self.env.observation_space)
        return spaces.Box(np.float32(flat.low), np.float32(flat.high))


class Statistics(struct.PyTreeNode):
    """These statistics cover all the observations so far. `mean` and `variance` have an observation's structure."""

    mean: Observation
    variance: Observation
    count: jax.Array
    frozen: jax.Array

    @classmethod
    def blank(cls, like: Observation) -> "Statistics":
        zeros = jax.tree.map(lambda part: jnp.zeros(part.shape), like)
        return cls(zeros, jax.tree.map(jnp.ones_like, zeros), jnp.float32(0), jnp.asarray(False))

    def description(self) -> dict[str, Any]:
        """Returns the statistics as flat lists, as an `EnvSpec` holds them."""

        def flat(tree: Any) -> list[float]:
            return np.concatenate([np.ravel(part) for part in jax.tree.leaves(tree)]).tolist()

        return {"mean": flat(self.mean), "variance": flat(self.variance), "count": float(self.count)}

    @classmethod
    def described(cls, normalization: dict[str, Any], like: Observation) -> "Statistics":
        """Builds statistics from an `EnvSpec`'s flat lists, in the structure of one observation."""
        blank, unravel = ravel_pytree(jax.tree.map(np.float32, like))
        try:
            mean, variance = (jnp.array(normalization[name], "f").reshape(blank.shape) for name in ("mean", "variance"))
            return cls(unravel(mean), unravel(variance), jnp.float32(normalization["count"]), jnp.asarray(False))
        except (KeyError, TypeError, ValueError) as error:
            raise ValueError("these weights' normalisation does not fit this environment") from error

    def add(self, batch: Observation) -> "Statistics":
        """Merges in (N, ...) observations, by the rule of Chan, Golub and LeVeque."""
        size = len(jax.tree.leaves(batch)[0]) * ~self.frozen
        share = size / jnp.maximum(self.count + size, 1)
        shift = jax.tree.map(lambda x, mean: x.mean(0) - mean, batch, self.mean)
        variance = jax.tree.map(
            lambda x, old, shift: old + share * (x.var(0) - old + (1 - share) * shift**2), batch, self.variance, shift
        )
        mean = jax.tree.map(lambda mean, shift: mean + share * shift, self.mean, shift)
        return self.replace(mean=mean, variance=variance, count=self.count + size)

    def scale(self, obs: Observation) -> Observation:
        def scaled(x: jax.Array, mean: jax.Array, variance: jax.Array) -> jax.Array:
            return ((x - mean) / (jnp.sqrt(variance) + 1e-8)).clip(-_LARGEST_DEVIATION, _LARGEST_DEVIATION)

        return _but_for_texts(jax.tree.map(scaled, obs, self.mean, self.variance), obs)

    def unscale(self, obs: Observation) -> Observation:
        """Undoes `scale` on the host, but for what that has cut off."""
        mean, variance = jax.device_get((self.mean, self.variance))
        raw = jax.tree.map(lambda x, mean, variance: mean + x * (np.sqrt(variance) + 1e-8), obs, mean, variance)
        return _but_for_texts(raw, obs)


def _but_for_texts(changed: Observation, obs: Observation) -> Observation:
    return changed | {name: obs[name] for name in obs if is_marked(name)} if isinstance(obs, dict) else changed


class NormalizeObservation(StatefulWrapper):
    """This wrapper gives each feature a running mean of 0 and deviation of 1.

    Outside `Vmap`, all copies share the statistics. They are `state.own`, and outlive a reset. `final.obs` is scaled
    but not counted.
    """

    def freeze(self, state: Nested, statistics: Statistics | None = None) -> Nested:
        """Returns the state with statistics, its own or those given, that no longer change, for evaluation."""
        return state.replace(own=(statistics or state.own).replace(frozen=jnp.asarray(True)))

    def begin(self, inner: State, info: Info, key: Key) -> tuple[Nested, Info]:
        statistics = Statistics.blank(jax.tree.map(lambda x: x[(0,) * info.reward.ndim], info.obs))
        return self._seen(statistics, inner, info)

    def reset(self, state: Nested, key: Key) -> tuple[Nested, Info]:
        return self._seen(state.own, *self.env.reset(state.inner, key))

    def step(self, state: Nested, action: jax.Array) -> tuple[Nested, Info]:
        return self._seen(state.own, *self.env.step(state.inner, action))

    @property
    def observation_space(self) -> spaces.Space:
        return _normalized(self.env.observation_space)

    def _seen(self, statistics: Statistics, inner: State, info: Info) -> tuple[Nested, Info]:
        batch = jax.tree.map(lambda x: x.reshape(-1, *x.shape[info.reward.ndim :]).astype("f"), info.obs)
        statistics = statistics.add(batch)
        return Nested(inner, statistics), _with_observations(statistics.scale, info)


def _normalized(space: Any) -> spaces.Space:
    if isinstance(space, spaces.Dict):
        return spaces.Dict({name: _normalized(part) for name, part in space.items()})
    if isinstance(space, spaces.Tuple):
        return spaces.Tuple(map(_normalized, space))
    return spaces.Box(-_LARGEST_DEVIATION, _LARGEST_DEVIATION, space.shape, np.float32)
