"""Earlier policies to play against, with what each has won from each other."""

from collections.abc import Callable
from typing import Self

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct

from jaxcade.handlers.self_play.equilibrium import nash_shares
from jaxcade.networks.types import Array, Key, Numeric, Tree

LEARNER = 0
"""This place in the pool holds the weights that are being trained."""
_FEWEST_GAMES = 100
"""A newcomer needs this many games with each older member before its payoffs count.

With none it would seem unbeatable.
"""
_LEARNERS_MEMORY = 0.9
"""This share of the learner's results outlives an update."""


class Pool(struct.PyTreeNode):
    params: Tree
    """The policies' weights are stacked along a leading axis of places."""
    joined: jax.Array
    """This is the step at which each member joined, or -1 for an empty place and the learner's."""
    won: jax.Array
    """This matrix holds the points that each policy has taken from each other."""
    games: jax.Array
    shares: Array
    """The shares say how often each member is the learner's opponent."""

    @classmethod
    def of(cls, params: Tree, size: int) -> Self:
        """Builds a pool whose one member is the untrained network."""
        is_first, blank = np.arange(size + 1) == 1, np.zeros((size + 1, size + 1), np.float32)
        copies = jax.tree.map(lambda each: np.repeat(np.asarray(each)[None], size + 1, 0), params)
        return cls(*jax.device_put((copies, is_first.astype(np.int32) - 1, blank, blank, is_first.astype(np.float32))))

    @property
    def is_member(self) -> Array:
        return self.joined >= 0

    @property
    def payoffs(self) -> Array:
        """Returns the mean return of the row's policy against the column's, over both seats."""
        return (self.won - self.won.T) / self.games.clip(1)

    def with_learner(self, params: Tree) -> Self:
        is_learner = np.arange(len(self.joined)) == LEARNER
        kept = np.where(is_learner | is_learner[:, None], np.float32(_LEARNERS_MEMORY), 1)
        return self._holding(LEARNER, params).replace(won=self.won * kept, games=self.games * kept)

    def with_member(self, params: Tree, step: Numeric) -> Self:
        """Returns the pool with a new member. In a full pool it replaces the oldest of those played least."""
        is_idle = (self.shares < self.shares.min(where=self.is_member, initial=1) + 1e-4) | ~self.is_member
        place = 1 + jnp.where(is_idle, self.joined, np.iinfo(np.int32).max)[1:].argmin()
        won, games = (each.at[place].set(0).at[:, place].set(0) for each in (self.won, self.games))
        return self._holding(place, params).replace(joined=self.joined.at[place].set(step), won=won, games=games)

    def _holding(self, place: Numeric, params: Tree) -> Self:
        return self.replace(params=jax.tree.map(lambda old, new: old.at[place].set(new), self.params, params))

    def with_results(self, pairs: Array, rewards: Array, ended: Array) -> Self:
        """Returns the pool with some results added.

        `pairs` and `rewards` are (steps, 2): who sat in each seat, and what they got.
        """
        lead, (one, other) = (rewards[:, 0] - rewards[:, 1]) / 2, pairs.T
        # Summed apart, as a large total would round single points away.
        won = jnp.zeros_like(self.won).at[one, other].add(lead.clip(0)).at[other, one].add((-lead).clip(0))
        games = jnp.zeros_like(self.games).at[one, other].add(ended)
        return self.replace(won=self.won + won, games=self.games + games + games.T)

    def solved(self, solver: str, reward_unit: Numeric = 1.0) -> Self:
        weights = SOLVERS[solver](self.replace(won=self.won / reward_unit)) * self.is_member
        return self.replace(shares=weights / weights.sum())

    def pairs_to_measure(self, key: Key, count: int) -> jax.Array:
        """Draws pairs of members to play: mostly those that have met least, and those that the learner plays most."""
        places, weights = len(self.joined), self.is_member * (self.shares + 1 / self.is_member.sum())
        needs = weights[:, None] * weights * (1 - np.eye(places)) / (1 + self.games) ** 2
        needs = needs.at[1, 1].add(1e-30).ravel()  # a lone member plays itself
        return jnp.stack(jnp.divmod(jax.random.choice(key, places**2, (count,), p=needs), places), 1)


def _nash(pool: Pool) -> Array:
    is_elder = pool.is_member & (pool.joined < pool.joined[:, None])
    is_measured = pool.is_member & ~(is_elder & (pool.games < _FEWEST_GAMES)).any(1)
    return nash_shares(pool.payoffs, is_measured)


def _by_win_rate(pool: Pool) -> Array:
    """Returns a weight for each member that grows with how often it beats the learner, as in AlphaStar."""
    won, lost = pool.won[LEARNER], pool.won[:, LEARNER]
    return ((lost + 1) / (won + lost + 2)) ** 2


SOLVERS: dict[str, Callable[[Pool], Numeric]] = {"uniform": lambda pool: 1.0, "nash": _nash, "win-rate": _by_win_rate}
