"""`Generations` on the device: deals the members of a population to environments, and collects their scores."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np


class Verdicts(NamedTuple):
    """What the judged generations have led to."""

    strategy: Any
    judged: Any
    last_scores: Any


class DeviceGenerations(NamedTuple):
    """A ring of open generations, one more than the environments can play at once.

    An environment that finds them all dealt out plays a game that does not count.
    """

    members: Any
    """(generations, population, weights)."""
    scores: Any
    """(generations, population), NaN until known."""
    oldest: Any
    dealt: Any
    """Members, counted from the oldest generation's first."""
    tickets: Any
    """Each environment's member, counted through the ring."""
    is_counted: Any
    """Whether each environment's game is one of a generation's."""
    seed: Any

    @classmethod
    def opened(cls, strategy: Any, state: Any, num_envs: int, seed: int) -> "DeviceGenerations":
        seeds = np.uint32(seed) + np.arange(-(-num_envs // strategy.population) + 1, dtype=np.uint32)
        members = np.stack([strategy.ask(state, each) for each in seeds])
        scores = np.full(members.shape[:2], np.nan, np.float32)
        tickets, is_counted = np.zeros(num_envs, np.int32), np.zeros(num_envs, bool)
        return cls(members, scores, np.int32(0), np.int32(0), tickets, is_counted, seeds[-1])

    def weights(self) -> jax.Array:
        """A row for each environment."""
        return self.members.reshape(self.scores.size, -1)[self.tickets]

    def report(self, ended: jax.Array, scores: jax.Array) -> "DeviceGenerations":
        places = jnp.where(ended & self.is_counted, self.tickets, self.scores.size)
        return self._replace(scores=self.scores.ravel().at[places].set(scores, mode="drop").reshape(self.scores.shape))

    def judge(self, strategy: Any, verdicts: Verdicts) -> tuple["DeviceGenerations", Verdicts]:
        """Generations are judged in order, once all of their games have ended. A new one takes the place of each."""

        def is_complete(carry: tuple[DeviceGenerations, Verdicts]) -> jax.Array:
            return ~jnp.isnan(carry[0].scores[carry[0].oldest]).any()

        def renew(carry: tuple[DeviceGenerations, Verdicts]) -> tuple[DeviceGenerations, Verdicts]:
            ring, verdicts = carry
            scores = ring.scores[ring.oldest]
            state = strategy.tell(verdicts.strategy, ring.members[ring.oldest], scores)
            ring = ring._replace(
                members=ring.members.at[ring.oldest].set(strategy.ask(state, ring.seed + 1)),
                scores=ring.scores.at[ring.oldest].set(jnp.nan),
                oldest=(ring.oldest + 1) % len(ring.scores),
                dealt=ring.dealt - len(scores),
                seed=ring.seed + 1,
            )
            return ring, Verdicts(state, verdicts.judged + 1, scores)

        return jax.lax.while_loop(is_complete, renew, (self, verdicts))

    def deal(self, starting: jax.Array) -> "DeviceGenerations":
        """To the environments whose game is about to start."""
        places, size = self.dealt + starting.cumsum() - 1, self.scores.size
        gets_one = starting & (places < size)
        return self._replace(
            dealt=self.dealt + gets_one.sum(),
            tickets=jnp.where(starting, (self.oldest * self.scores.shape[1] + places) % size, self.tickets),
            is_counted=jnp.where(starting, gets_one, self.is_counted),
        )
