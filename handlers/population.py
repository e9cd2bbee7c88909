"""Deals the members of a population to environments, a game each, and collects their scores."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxcade.networks.algorithms.draws import branch
from jaxcade.networks.algorithms.strategies import Strategy
from jaxcade.networks.types import Array, Key, Tree


class Population(NamedTuple):
    """A ring of open generations, one more than the environments can play at once, so few wait for a slow game.

    An environment that finds them all dealt out plays a game that does not count.
    """

    strategy: Tree
    """The strategy's own state."""
    judged: Array
    last_scores: Array
    members: Array = None
    """(generations, population, weights)."""
    scores: Array = None
    """(generations, population), NaN until known."""
    oldest: Array = None
    dealt: Array = None
    """Members, counted from the oldest generation's first."""
    tickets: Array = None
    """Each environment's member, counted through the ring."""
    is_counted: Array = None
    """Whether each environment's game is one of a generation's."""

    @classmethod
    def of(cls, strategy: Strategy, weights: Array) -> "Population":
        return cls(strategy.init(weights), np.int32(0), np.zeros(strategy.population, np.float32))

    def opened(self, strategy: Strategy, num_envs: int, key: Key) -> "Population":
        keys = jax.random.split(key, -(-num_envs // strategy.population) + 1)
        members, tickets = jax.vmap(strategy.ask, (None, 0))(self.strategy, keys), jnp.zeros(num_envs, jnp.int32)
        scores, none = jnp.full(members.shape[:2], np.float32(np.nan)), jnp.int32(0)
        return self._replace(
            members=members, scores=scores, oldest=none, dealt=none, tickets=tickets, is_counted=tickets > 0
        )

    def report(self, ended: Array, scores: Array) -> "Population":
        places = jnp.where(ended & self.is_counted, self.tickets, self.scores.size)
        return self._replace(scores=self.scores.ravel().at[places].set(scores, mode="drop").reshape(self.scores.shape))

    def judge(self, strategy: Strategy, key: Key) -> "Population":
        """In order, and only once all of a generation's games have ended, so that short games are not favoured."""

        def renew(ring: Population) -> Population:
            scores = ring.scores[ring.oldest]
            state = strategy.tell(ring.strategy, ring.members[ring.oldest], scores)
            return Population(state, ring.judged + 1, scores, *ring[3:])._replace(
                members=ring.members.at[ring.oldest].set(strategy.ask(state, branch(key, ring.judged))),
                scores=ring.scores.at[ring.oldest].set(jnp.nan),
                oldest=(ring.oldest + 1) % len(ring.scores),
                dealt=ring.dealt - len(scores),
            )

        return jax.lax.while_loop(lambda ring: ~jnp.isnan(ring.scores[ring.oldest]).any(), renew, self)

    def deal(self, starting: Array) -> "Population":
        """To the environments whose game is about to start."""
        places, size = self.dealt + starting.cumsum() - 1, self.scores.size
        gets_one = starting & (places < size)
        return self._replace(
            dealt=self.dealt + gets_one.sum(),
            tickets=jnp.where(starting, (self.oldest * self.scores.shape[1] + places) % size, self.tickets),
            is_counted=jnp.where(starting, gets_one, self.is_counted),
        )
