"""Evolution as pure functions over flat weights: init, ask for a generation, tell its fitness."""

from dataclasses import dataclass
from typing import NamedTuple, Protocol

import jax
import jax.numpy as jnp
import optax
from jax.scipy.stats import rankdata

from jaxcade.networks.types import Key, Tree

_GAMES_OF_A_CHAMPION = 3


class Strategy(Protocol):
    @property
    def population(self) -> int: ...

    def init(self, weights: jax.Array) -> Tree: ...

    def champion(self, state: Tree) -> jax.Array: ...

    def ask(self, state: Tree, key: Key) -> jax.Array: ...

    def tell(self, state: Tree, members: jax.Array, fitness: jax.Array) -> Tree: ...


class Centre(NamedTuple):
    weights: jax.Array
    optimizer: Tree


@dataclass(frozen=True)
class EvolutionStrategies:
    """This strategy climbs the gradient that mirrored pairs of noise estimate (Salimans et al., 2017)."""

    population: int
    sigma: float
    learning_rate: float
    by_rank: bool = False
    """This says whether only the order of the scores counts. That withstands outliers, but never takes a gamble."""

    @property
    def _optimizer(self) -> optax.GradientTransformation:
        return optax.adam(self.learning_rate, eps=1e-8 if self.by_rank else 1e-20)  # scores may be in any units

    def init(self, weights: jax.Array) -> Centre:
        return Centre(weights, self._optimizer.init(weights))

    def champion(self, state: Centre) -> jax.Array:
        return state.weights

    def ask(self, state: Centre, key: Key) -> jax.Array:
        """Draws a generation in mirrored pairs around the centre, with the shape (population, weights)."""
        noise = self.sigma * jax.random.normal(key, (self.population // 2, len(state.weights)))
        return state.weights + jnp.stack([noise, -noise], 1).reshape(self.population, -1)

    def tell(self, state: Centre, members: jax.Array, fitness: jax.Array) -> Centre:
        """Moves the centre one step up the gradient of the fitness. `members` may come from an earlier centre."""
        gains = (
            (rankdata(fitness) - (self.population + 1) / 2) / self.population if self.by_rank else fitness - fitness[0]
        )
        ascent = gains @ (members - members.mean(0)) / (self.population * self.sigma**2)
        steps, optimizer = self._optimizer.update(-ascent, state.optimizer)
        return Centre(state.weights + steps, optimizer)


class Parents(NamedTuple):
    weights: jax.Array
    totals: jax.Array
    """A total is the sum of one parent's scores."""
    games: jax.Array


@dataclass(frozen=True)
class GeneticAlgorithm:
    """In this strategy the best few members have mutated children (Such et al., 2017).

    Parents play again in every generation and are judged by their mean, so a lucky game does not last.
    """

    population: int
    sigma: float
    parents: int

    def init(self, weights: jax.Array) -> Parents:
        """Returns the first parents: one ancestor, and empty places."""
        return Parents(jnp.tile(weights, (self.parents, 1)), jnp.zeros(self.parents), jnp.zeros(self.parents))

    def champion(self, state: Parents) -> jax.Array:
        """Returns the best parent that has played a few games. The parents are in the order of their mean scores."""
        return state.weights[jnp.minimum(state.games, _GAMES_OF_A_CHAMPION).argmax()]

    def ask(self, state: Parents, key: Key) -> jax.Array:
        """Returns a generation of the shape (population, weights): the parents, and then their children."""
        copies = state.weights[jnp.arange(self.population - self.parents) % self.parents]
        return jnp.concatenate([state.weights, copies + self.sigma * jax.random.normal(key, copies.shape)])

    def tell(self, state: Parents, members: jax.Array, fitness: jax.Array) -> Parents:
        """Returns the best of the parents and the children as the new parents.

        `members` may come from earlier parents. Those that have been dropped since then stay out.
        """
        is_same = (state.weights[:, None] == members[: self.parents]).all(-1)
        is_same &= is_same.cumsum(0) == 1  # the ancestor's empty places stay empty
        weights = jnp.concatenate([state.weights, members[self.parents :]])
        totals = jnp.concatenate([state.totals + is_same @ fitness[: self.parents], fitness[self.parents :]])
        games = jnp.concatenate([state.games + is_same.sum(1), jnp.ones(self.population - self.parents)])
        best = jax.lax.top_k(jnp.where(games > 0, totals / games, -jnp.inf), self.parents)[1]
        return Parents(weights[best], totals[best], games[best])
