"""Deals the members of a population to environments, a game each, and collects their scores."""

from typing import Any, NamedTuple

import jax
import numpy as np
from flax import serialization

from jaxcade.handlers.random_streams import new_seed


class Ticket(NamedTuple):
    generation: int
    member: int


class Generations:
    """No environment waits for a slower game: when a generation has been dealt out, the next one is drawn.

    A generation is judged only once all of its games have ended, so short games are not favoured.
    """

    def __init__(self, strategy: Any, weights: jax.Array, rng: np.random.RandomState) -> None:
        self.strategy, self._rng = strategy, rng
        self.state = strategy.init(weights)
        self._open: dict[int, tuple[np.ndarray, np.ndarray]] = {}
        """The members and the scores, NaN until known, of each generation that is being played."""
        self._dealt = 0
        self._handed_back: list[Ticket] = []
        self.judged = 0
        self.last_scores: list[float] = []

    @property
    def champion(self) -> jax.Array:
        return self.strategy.champion(self.state)

    def deal(self) -> Ticket:
        if self._handed_back:
            return self._handed_back.pop()
        ticket = Ticket(*divmod(self._dealt, self.strategy.population))
        self._dealt += 1
        if ticket.member == 0:
            members = np.asarray(self.strategy.ask(self.state, new_seed(self._rng)))
            self._open[ticket.generation] = members, np.full(len(members), np.nan, np.float32)
        return ticket

    def hand_back(self, ticket: Ticket) -> None:
        """Its game was abandoned, so it will be dealt again."""
        self._handed_back.append(ticket)

    def weights(self, ticket: Ticket) -> np.ndarray:
        return self._open[ticket.generation][0][ticket.member]

    def report(self, ticket: Ticket, score: float) -> bool:
        """Returns whether that finished a generation."""
        members, scores = self._open[ticket.generation]
        scores[ticket.member] = score
        if np.isnan(scores).any():
            return False
        self.state = self.strategy.tell(self.state, members, scores)
        del self._open[ticket.generation]
        self.judged, self.last_scores = self.judged + 1, scores.tolist()
        return True

    def get_state(self) -> dict[str, Any]:
        return {
            "strategy": jax.tree.map(np.array, serialization.to_state_dict(self.state)),
            "open": jax.tree.map(np.array, self._open),
            "handed_back": list(map(tuple, self._handed_back)),
            **{name: getattr(self, name) for name in _COUNTERS},
        }

    def set_state(self, state: dict[str, Any]) -> None:
        self.state = jax.device_put(serialization.from_state_dict(self.state, state["strategy"]))
        self._open = jax.tree.map(np.array, state["open"])
        self._handed_back = [Ticket(*ticket) for ticket in state["handed_back"]]
        vars(self).update({name: state[name] for name in _COUNTERS})


_COUNTERS = ("_dealt", "judged", "last_scores")
