"""Deals the members of a population to environments, a game each, and collects their scores."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxcade.handlers.evolution.strategies import Strategy
from jaxcade.networks.keys import fold_in
from jaxcade.networks.types import UNSET, Array, Key, Numeric, Tree


class Population(NamedTuple):
    """A population is a ring of open generations, one more than the environments can play at once.

    That way few environments wait for a slow game. One that finds all members dealt out plays a game that does not
    count.
    """

    strategy: Tree
    """This is the strategy's own state."""
    judged: Numeric
    last_scores: Array
    members: jax.Array = UNSET
    """The members' weights have the shape (generations, population, weights)."""
    scores: jax.Array = UNSET
    """The scores have the shape (generations, population), and are NaN until they are known."""
    oldest: Numeric = UNSET
    dealt: Numeric = UNSET
    """This many members have been dealt, counted from the oldest generation's first."""
    tickets: Array = UNSET
    """A ticket is the place of an environment's member, counted through the ring."""
    is_counted: Array = UNSET
    """This says whether each environment's game is one of a generation's."""

    @classmethod
    def of(cls, strategy: Strategy, weights: jax.Array) -> "Population":
        return cls(strategy.init(weights), np.int32(0), np.zeros(strategy.population, np.float32))

    def opened(self, strategy: Strategy, num_envs: int) -> "Population":
        """Returns the population with a new ring and nothing dealt.

        An environment plays the champion until its deal.
        """
        shape, none = (-(-num_envs // strategy.population) + 1, strategy.population), jnp.int32(0)
        members, scores = jnp.tile(strategy.champion(self.strategy), (*shape, 1)), jnp.full(shape, np.float32("nan"))
        tickets = jnp.zeros(num_envs, jnp.int32)
        return Population(
            self.strategy, self.judged, self.last_scores, members, scores, none, none, tickets, tickets > 0
        )

    def report(self, ended: Array, scores: Array) -> "Population":
        places = jnp.where(ended & self.is_counted, self.tickets, self.scores.size)
        return self._replace(scores=self.scores.ravel().at[places].set(scores, mode="drop").reshape(self.scores.shape))

    def judge(self, strategy: Strategy) -> "Population":
        """Tells the strategy the scores of finished generations, in order.

        It waits until all of a generation's games have ended, so that short games are not favoured.
        """

        def renew(ring: Population) -> Population:
            scores = ring.scores[ring.oldest]
            state = strategy.tell(ring.strategy, ring.members[ring.oldest], scores)
            return ring._replace(
                strategy=state,
                judged=ring.judged + 1,
                last_scores=scores,
                scores=ring.scores.at[ring.oldest].set(jnp.nan),
                oldest=(ring.oldest + 1) % len(ring.scores),
                dealt=ring.dealt - len(scores),
            )

        return jax.lax.while_loop(lambda ring: ~jnp.isnan(ring.scores[ring.oldest]).any(), renew, self)

    def deal(self, strategy: Strategy, starting: Array, key: Key) -> "Population":
        """Deals members to the environments whose game is about to start.

        A generation is drawn when its first member is needed.
        """
        places, (generations, size) = self.dealt + starting.cumsum() - 1, self.scores.shape
        gets_one = starting & (places < generations * size)
        dealt = self.dealt + gets_one.sum()

        def draw(index: Numeric, members: jax.Array) -> jax.Array:
            return members.at[(self.oldest + index) % generations].set(strategy.ask(self.strategy, fold_in(key, index)))

        return self._replace(
            members=jax.lax.fori_loop(-(-self.dealt // size), -(-dealt // size), draw, self.members),
            dealt=dealt,
            tickets=jnp.where(starting, (self.oldest * size + places) % (generations * size), self.tickets),
            is_counted=jnp.where(starting, gets_one, self.is_counted),
        )
