"""From a game's turns to the rows that loops see, by the same arithmetic on the host and in compiled code."""

from dataclasses import dataclass
from typing import Any

import jax
import numpy as np

from jaxcade.envs.actions import Actions
from jaxcade.envs.base import Step
from jaxcade.envs.multi.base import Turn
from jaxcade.envs.observations.spaces import Observer
from jaxcade.envs.spec import Observation
from jaxcade.masks import with_mask
from jaxcade.seats import SEAT, SEEN, TURN, WORLD


@dataclass(frozen=True, eq=False)
class SeatEncoder:
    observer: Observer
    actions: Actions
    shows_world: bool = False

    def observation(self, turn: Turn, has_acted: Any) -> Observation:
        """Returns one game's observation, with a row for each seat."""
        xp, seats, seen = turn.acting.__array_namespace__(), len(turn.acting), self.observer(turn.obs)
        parts = {f"{SEEN}.{name}": seen[name] for name in seen} if isinstance(seen, dict) else {SEEN: seen}
        if self.shows_world:
            world = jax.tree.leaves(parts if turn.global_state is None else turn.global_state)
            parts[WORLD] = xp.tile(xp.concat([xp.ravel(each).astype(np.float32) for each in world]), (seats, 1))
        parts[SEAT] = xp.eye(seats, dtype=np.uint8)
        acting = turn.acting | (turn.truncated & ~turn.terminated)  # a value is only learned for a seat that acts
        parts[TURN] = xp.stack([acting, (acting & ~has_acted) | turn.terminated], 1).astype(np.uint8)
        if turn.action_mask is None:
            return parts
        legal = self.actions.legal(turn.action_mask.reshape(seats, -1))
        return with_mask(parts, (legal | ~legal.any(1, keepdims=True)).astype(np.uint8))


def outcome(turn: Turn, successor: Observation, observation: Observation) -> Step:
    """Builds the `Step` for a turn. All of a game's rows end together, and a seat that has left waits until then."""
    endings = turn.ended & turn.terminated, turn.ended & ~turn.terminated
    life_lost = turn.acting & False if turn.life_lost is None else turn.life_lost & ~turn.ended
    return Step(observation, turn.reward, *endings, successor, life_lost, turn.acting | True)
