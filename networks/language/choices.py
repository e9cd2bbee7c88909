"""Chooses among named actions by the model's own words for them."""

import functools
from collections import defaultdict
from collections.abc import Callable, Sequence

import jax
import jax.numpy as jnp
import numpy as np

from jaxcade.networks.language.base_model import BaseModel
from jaxcade.networks.language.decoder import product
from jaxcade.networks.language.transcript import END_OF_ACTION, Turns
from jaxcade.networks.types import Array

Read = Callable[[list[list[int]]], jax.Array]


class Choices:
    """An action's probability is that of the model's writing its name, if it may write nothing but the names.

    Only where names part is there anything to decide. Names with different first tokens thus cost no further pass.
    """

    def __init__(self, base: BaseModel, names: Sequence[str]) -> None:
        self.spellings = [base.tokens_of(f" {name.strip()}") + base.tokens_of(END_OF_ACTION) for name in names]
        self.longest = max(map(len, self.spellings))
        following: dict[tuple[int, ...], set[int]] = defaultdict(set)
        for index, tokens in enumerate(self.spellings):
            if tokens in self.spellings[:index]:
                raise ValueError(f"a language model tells actions by their names, and two are called {names[index]!r}")
            for length in range(len(tokens)):
                following[tuple(tokens[:length])].add(tokens[length])
        forks = {start: sorted(tokens) for start, tokens in following.items() if len(tokens) > 1 or not start}
        self._starts = list(map(list, forks))
        edges = [(start, token) for start, tokens in forks.items() for token in tokens]
        numbers = {(*start, token): index for index, (start, token) in enumerate(edges)}
        routes = np.full((len(names), self.longest), len(edges), np.int32)
        for route, tokens in zip(routes, self.spellings, strict=True):
            route[: len(tokens)] = [numbers.get(tuple(tokens[: 1 + at]), len(edges)) for at in range(len(tokens))]
        fork_of = np.repeat(np.arange(len(forks)), list(map(len, forks.values())))
        self._tables = base.output[np.array([token for _, token in edges])], fork_of, routes

    def __call__(self, read: Read, games: list[Turns]) -> tuple[jax.Array, jax.Array]:
        """Returns each action's log probability, and the hidden state in which each game's choice begins."""
        hidden = read([game.question + start for game in games for start in self._starts])
        with jax.disable_jit(False):
            return _log_probs(hidden, *self._tables, len(games), len(self._starts))


@functools.partial(jax.jit, static_argnums=(4, 5))
def _log_probs(
    hidden: jax.Array, outputs: Array, fork_of: Array, routes: Array, games: int, forks: int
) -> tuple[jax.Array, jax.Array]:
    """Scores each edge, which is a token that may follow a fork, and adds up the edges on each name's route."""
    hidden = hidden[: games * forks].reshape(games, forks, -1)
    logits = product(hidden, outputs.T)
    is_own = fork_of == jnp.arange(forks)[:, None]
    of_edges = jnp.where(is_own, logits - jax.nn.logsumexp(logits, -1, where=is_own, keepdims=True), 0).sum(1)
    return jnp.pad(of_edges, [(0, 0), (0, 1)])[:, routes].sum(-1), hidden[:, 0]
