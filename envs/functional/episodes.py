"""Wrappers that end, count and restart episodes."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxcade.envs.functional.base import (
    Info,
    JaxEnv,
    Key,
    Nested,
    State,
    StatefulWrapper,
    Totals,
    layers_of,
    next_key,
    raw,
    static,
)
from jaxcade.envs.functional.masked_map import sparingly, when_needed


class Truncation(StatefulWrapper):
    """This wrapper truncates an episode after `max_steps`."""

    max_steps: int = static()

    def __post_init__(self) -> None:
        if self.max_steps < 1:
            raise ValueError(f"max_steps must be at least 1, not {self.max_steps}")

    def begin(self, inner: State, info: Info, key: Key) -> tuple[Nested, Info]:
        return Nested(inner, jnp.zeros(info.reward.shape, jnp.int32)), info

    def step(self, state: Nested, action: jax.Array) -> tuple[Nested, Info]:
        inner, info = self.env.step(state.inner, action)
        steps = state.own + 1
        return Nested(inner, steps), info.replace(truncated=info.truncated | (steps >= self.max_steps))


def time_limit_of(env: JaxEnv) -> int | None:
    """Returns the most steps in an episode, by any `Truncation` and by the game's own `time_limit`."""
    *wrappers, game = layers_of(env)
    limits = [each.max_steps for each in wrappers if isinstance(each, Truncation)]
    own = getattr(game, "time_limit", None)
    return min(filter(None, [*limits, own is not None and not callable(own) and int(np.max(own))]), default=None)


class EpisodeStatistics(StatefulWrapper):
    """This wrapper reports the episode's totals as `info.stats`.

    Inside `AutoReset`, a finished episode's are `info.final.stats`.
    """

    def begin(self, inner: State, info: Info, key: Key) -> tuple[Nested, Info]:
        totals = Totals(jnp.zeros_like(info.reward), jnp.zeros(info.reward.shape, jnp.int32))
        return Nested(inner, totals), info.replace(stats=totals)

    def step(self, state: Nested, action: jax.Array) -> tuple[Nested, Info]:
        inner, info = self.env.step(state.inner, action)
        totals = Totals(state.own.reward + (info.reward if info.points is None else info.points), state.own.length + 1)
        return Nested(inner, totals), info.replace(stats=totals)


class AutoReset(StatefulWrapper):
    """This wrapper restarts an episode in the step that ends it, and goes inside `Vmap`.

    That step reports its own reward and flags, the next episode's first `obs`, and the last one as `final.obs`.
    """

    def begin(self, inner: State, info: Info, key: Key) -> tuple[Nested, Info]:
        if info.reward.ndim:
            raise ValueError("AutoReset restarts one game, so it goes inside Vmap: Vmap(AutoReset(env), batch_size)")
        return Nested(inner, raw(key)), info.replace(final=info)

    def step(self, state: Nested, action: jax.Array) -> tuple[Nested, Info]:
        inner, final = self.env.step(state.inner, action)
        branch = sparingly if self.env.restarts_are_costly else when_needed
        seen = final.obs, final.stats, final.action_mask
        state, obs, stats, mask = branch(final.ended, _restart, (state.replace(inner=inner), *seen), self.env)
        return state, final.replace(obs=obs, stats=stats, action_mask=mask, final=final)


def _restart(ended: tuple[Any, ...], env: JaxEnv) -> tuple[Any, ...]:
    inner, start = env.reset(ended[0].inner, ended[0].own)
    return Nested(inner, next_key(ended[0].own)), start.obs, start.stats, start.action_mask
