"""Solves a symmetric game of two whose payoffs sum to zero."""

import jax
import jax.numpy as jnp

from jaxcade.networks.types import Array, Tree

_ITERATIONS = 1_000


def nash_shares(payoffs: Array, allowed: Array) -> jax.Array:
    """Returns how often to play each of the `allowed` strategies in a Nash equilibrium.

    It approximates that by predictive regret matching (Farina and others, 2021).
    """

    def mixed(regrets: jax.Array) -> jax.Array:
        weights = (jnp.maximum(regrets, 0) + 1e-12) * allowed
        return weights / weights.sum()

    def answer(player: Tree, others: jax.Array) -> tuple[jax.Array, jax.Array]:
        regrets, own = player
        gains = payoffs @ others - own @ payoffs @ others
        regrets = jnp.maximum(regrets + gains, 0)
        return regrets, mixed(regrets + gains)

    def iterate(index: jax.Array, carry: Tree) -> Tree:
        row, column, total = carry
        row = answer(row, column[1])
        return row, answer(column, row[1]), total + (index + 1.0) ** 2 * row[1]

    blank = jnp.zeros(len(payoffs))
    return mixed(jax.lax.fori_loop(0, _ITERATIONS, iterate, ((blank, mixed(blank)),) * 2 + (blank,))[2])
