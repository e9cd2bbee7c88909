"""Prioritized level replay (Jiang and others, 2021), scored by outcomes, so that it serves every learner."""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from jaxcade.envs.arena.env import Arena
from jaxcade.envs.arena.world import World
from jaxcade.envs.functional.base import Info, Key, Nested, Wrapper, raw

_REMEMBERED = 32
_REPLAY_SHARE = 0.5
_TEMPERATURE = 1.0
_STALENESS_SHARE = 0.3


class Levels(NamedTuple):
    """A level is the key that chooses an arena and its spawns. Each copy of the environment keeps its own."""

    keys: jax.Array
    plays: jax.Array
    passes: jax.Array
    idle: jax.Array
    """Episodes since each was played."""
    current: jax.Array

    @property
    def promise(self) -> jax.Array:
        """Highest for a level that is passed a third of the time. Mastered and hopeless ones fade."""
        rate = (self.passes + 0.5) / (self.plays + 1)
        return (self.plays > 0) * rate * (1 - rate) ** 2

    @property
    def replay_chances(self) -> jax.Array:
        ranks = 1 + (self.promise > self.promise[:, None]).sum(1)
        by_rank, by_age = (each * (self.plays > 0) for each in (ranks ** (-1 / _TEMPERATURE), self.idle))
        return (1 - _STALENESS_SHARE) * by_rank / by_rank.sum() + _STALENESS_SHARE * by_age / by_age.sum()


class LevelReplay(Wrapper):
    """Half of the episodes repeat a promising level. The others try a new one, in place of the least promising."""

    env: Arena

    def init(self, key: Key) -> tuple[Nested, Info]:
        never = jnp.zeros(_REMEMBERED, jnp.int32)
        return self._start(Levels(jnp.tile(raw(key), (_REMEMBERED, 1)), never, never, never, jnp.int32(0)))

    def reset(self, state: Nested, key: Key) -> tuple[Nested, Info]:
        world: World = state.inner
        was_played = jnp.arange(_REMEMBERED) == state.own.current
        levels = state.own._replace(
            plays=state.own.plays + was_played,
            passes=state.own.passes + (was_played & world.has_passed),
            idle=state.own.idle * ~was_played + 1,
        )
        coin_key, choice_key, new_key = jax.random.split(key, 3)
        replays = jax.random.uniform(coin_key) < _REPLAY_SHARE * (levels.plays > 0).mean()
        again = jax.random.choice(choice_key, _REMEMBERED, p=levels.replay_chances)
        current = jnp.where(replays, again, levels.promise.argmin())
        is_kept = replays | (jnp.arange(_REMEMBERED) != current)
        keys = jnp.where(is_kept[:, None], levels.keys, raw(new_key))
        return self._start(Levels(keys, levels.plays * is_kept, levels.passes * is_kept, levels.idle, current))

    def step(self, state: Nested, action: jax.Array) -> tuple[Nested, Info]:
        world, info = self.env.step(state.inner, action)
        return state.replace(inner=world), info

    def render(self, state: Nested) -> jax.Array:
        return self.env.render(state.inner)

    def _start(self, levels: Levels) -> tuple[Nested, Info]:
        world, info = self.env.init(levels.keys[levels.current])
        return Nested(world, levels), info
