"""Prioritized level replay (Jiang and others, 2021). A level is the key that an environment's `init` is given."""

from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np

from jaxcade.envs.functional.base import Info, Key, Nested, State, Wrapper, raw, static
from jaxcade.envs.shaping import Shaping

_REMEMBERED = 32
_OUTCOMES_KEPT = 0.8
"""An outcome keeps this share of its weight with each later game of its level, as the learner changes."""
_STALENESS_SHARE = 0.3
_GAE_LAMBDA = 0.95


class Outcomes(NamedTuple):
    """This ranking orders levels by how often they are passed, so it serves a learner that has no values."""

    passes: jax.Array

    @classmethod
    def blank(cls) -> Self:
        return cls(jnp.zeros(_REMEMBERED, jnp.int32))

    def promise(self, plays: jax.Array) -> jax.Array:
        """Returns each level's priority, which peaks at a pass rate of a third. Mastered and hopeless levels fade."""
        rate = (self.passes + 0.5) / (plays + 1)
        return rate * (1 - rate) ** 2

    def after(self, info: Info, reward: jax.Array, level: jax.Array) -> Self:
        return self._replace(passes=self.passes.at[level].add(info.ended & _is_success(info)))

    def restarted(self, is_kept: jax.Array) -> Self:
        return self._replace(passes=self.passes * is_kept)


class Learnability(NamedTuple):
    """This ranking puts first the levels that are passed half of the time (Rutherford and others, 2024)."""

    counts: jax.Array
    """These are each level's recent failures and passes."""

    @classmethod
    def blank(cls) -> Self:
        return cls(jnp.zeros((_REMEMBERED, 2)))

    def promise(self, plays: jax.Array) -> jax.Array:
        """Returns the expected p (1 - p) of each level's pass rate p, from Jeffreys' prior."""
        beliefs = self.counts + 0.5
        return beliefs.prod(1) / (beliefs.sum(1) * (beliefs.sum(1) + 1))

    def after(self, info: Info, reward: jax.Array, level: jax.Array) -> Self:
        counts = _OUTCOMES_KEPT * self.counts + (_is_success(info) == np.array([False, True]))
        return self._replace(
            counts=jnp.where(info.ended & (jnp.arange(_REMEMBERED) == level)[:, None], counts, self.counts)
        )

    def restarted(self, is_kept: jax.Array) -> Self:
        return self._replace(counts=self.counts * is_kept[:, None])


def _is_success(info: Info) -> jax.Array:
    if not info.numbers or "is_success" not in info.numbers:
        raise ValueError("levels are ranked by outcomes only where an environment reports the number is_success")
    return info.numbers["is_success"] > 0


class Advantages(NamedTuple):
    """This accumulator sums the squares of a game's generalised advantages as its TD errors arrive, and keeps none.

    An advantage is a decaying sum of the later errors. So a new error adds its own square, times `weight`, and twice
    its products with the earlier ones, which `overlap` holds.
    """

    count: Any = 0.0
    squares: Any = 0.0
    weight: Any = 0.0
    overlap: Any = 0.0

    def add(self, error: jax.Array, decay: jax.Array) -> Self:
        weight, overlap = 1 + decay**2 * self.weight, decay * self.overlap
        squares = self.squares + error * (error * weight + 2 * overlap)
        return type(self)(self.count + 1, squares, weight, overlap + error * weight)

    @property
    def root_mean_square(self) -> jax.Array:
        return jnp.sqrt(jnp.maximum(self.squares, 0) / jnp.maximum(self.count, 1))


class Errors(NamedTuple):
    """This ranking orders levels by the error of the learner's values in their last games."""

    sizes: jax.Array
    game: Advantages
    unsettled: jax.Array
    """This is the last step's reward less its state's value, which waits for the next value.

    It is NaN before the first step.
    """
    discount: jax.Array

    @classmethod
    def blank(cls) -> Self:
        zero = jnp.float32(0)
        return cls(jnp.zeros(_REMEMBERED), Advantages(zero, zero, zero, zero), zero * jnp.nan, zero)

    def promise(self, plays: jax.Array) -> jax.Array:
        return self.sizes

    def noted(self, value: jax.Array, discount: jax.Array) -> Self:
        """Returns the ranking updated with the learner's value of the state that it is about to act in."""
        known = self._replace(discount=jnp.full_like(value, discount))
        return known._replace(game=known._settled(self.unsettled + discount * value), unsettled=-value)

    def after(self, info: Info, reward: jax.Array, level: jax.Array) -> Self:
        game = self._settled(jnp.where(info.terminated, self.unsettled + reward, jnp.nan))
        sizes = self.sizes.at[level].set(game.root_mean_square)
        return self._replace(sizes=sizes, game=game, unsettled=self.unsettled + reward)

    def restarted(self, is_kept: jax.Array) -> Self:
        return self.blank()._replace(sizes=self.sizes * is_kept)

    def _settled(self, error: jax.Array) -> Advantages:
        added = self.game.add(error, self.discount * _GAE_LAMBDA)
        return jax.tree.map(lambda old, new: jnp.where(jnp.isnan(error), old, new), self.game, added)


RANKINGS: dict[str, Any] = {"errors": Errors, "outcomes": Outcomes, "learnability": Learnability}
_REPLAY_SHARES: dict[type, float] = {Errors: 0.5, Outcomes: 0.5, Learnability: 0.9}
_TEMPERATURES: dict[type, float] = {Errors: 1.0, Outcomes: 1.0, Learnability: 0.3}


class Levels(NamedTuple):
    """This buffer holds the levels that may be replayed. Each copy of the environment keeps its own."""

    keys: jax.Array
    plays: jax.Array
    ranking: Errors | Outcomes | Learnability
    idle: jax.Array
    """This counts the episodes since each level was played."""
    current: jax.Array

    @property
    def promise(self) -> jax.Array:
        return jnp.where(self.plays > 0, self.ranking.promise(self.plays), -1)

    @property
    def replay_chances(self) -> jax.Array:
        is_earlier = (self.promise == self.promise[:, None]) & np.tri(_REMEMBERED, k=-1, dtype=bool)
        ranks = 1 + ((self.promise > self.promise[:, None]) | is_earlier).sum(1)
        by_rank, by_age = (
            each * (self.plays > 0)
            for each in (ranks ** (-1 / _TEMPERATURES[type(self.ranking)]), self.idle - 1 + 1e-6)
        )
        return (1 - _STALENESS_SHARE) * by_rank / by_rank.sum() + _STALENESS_SHARE * by_age / by_age.sum()

    def noted_in(self, info: Info) -> Info:
        return info.replace(numbers=(info.numbers or {}) | {"is_replayed": jnp.float32(self.plays[self.current] > 0)})


class LevelReplay(Wrapper):
    """This wrapper repeats a promising level in a share of the episodes.

    The others try a new one, in place of the least promising.
    """

    ranking: str = static(default="outcomes")
    shaping: Shaping = static(default=Shaping())
    """The shaping turns the environment's rewards into those that the learner's values are of."""

    def init(self, key: Key) -> tuple[Nested, Info]:
        never, keys = jnp.zeros(_REMEMBERED, jnp.int32), jnp.tile(raw(key), (_REMEMBERED, 1))
        return self._start(Levels(keys, never, RANKINGS[self.ranking].blank(), never, jnp.int32(0)))

    def reset(self, state: Nested, key: Key) -> tuple[Nested, Info]:
        was_played = jnp.arange(_REMEMBERED) == state.own.current
        levels = state.own._replace(plays=state.own.plays + was_played, idle=state.own.idle * ~was_played + 1)
        coin_key, choice_key, new_key = jax.random.split(key, 3)
        replays = jax.random.uniform(coin_key) < _REPLAY_SHARES[type(levels.ranking)] * (levels.plays > 0).mean()
        again = jax.random.choice(choice_key, _REMEMBERED, p=levels.replay_chances)
        current = jnp.where(replays, again, levels.promise.argmin())
        is_kept = replays | (jnp.arange(_REMEMBERED) != current)
        keys = jnp.where(is_kept[:, None], levels.keys, raw(new_key))
        ranking = levels.ranking.restarted(is_kept)
        return self._start(Levels(keys, levels.plays * is_kept, ranking, levels.idle, current))

    def step(self, state: Nested, action: jax.Array) -> tuple[Nested, Info]:
        inner, info = self.env.step(state.inner, action)
        ranking = state.own.ranking.after(info, self.shaping(info.reward, (info.numbers or {}).get), state.own.current)
        return Nested(inner, state.own._replace(ranking=ranking)), state.own.noted_in(info)

    def render(self, state: Nested) -> jax.Array | None:
        return self.env.render(state.inner)

    def _start(self, levels: Levels) -> tuple[Nested, Info]:
        inner, info = self.env.init(levels.keys[levels.current])
        return Nested(inner, levels), levels.noted_in(info)


def with_values(state: State, values: jax.Array, discount: jax.Array) -> State:
    """Returns a batch's state in which any `Errors` have noted each copy's value."""

    def is_errors(part: Any) -> bool:
        return isinstance(part, Errors)

    return jax.tree.map(lambda x: x.noted(values, discount) if is_errors(x) else x, state, is_leaf=is_errors)
