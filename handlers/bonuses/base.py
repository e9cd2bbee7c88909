"""What a bonus is, and how a rollout's frames visit one."""

import functools
from dataclasses import dataclass
from typing import Any, Protocol

import jax
import numpy as np

from jaxcade.envs.spec import Observation
from jaxcade.networks.types import Array, Key, Tree


class Bonus(Protocol):
    """A bonus measures how new a frame is. Its methods are pure functions, so that every loop can run them."""

    def init(self, frame: Observation, key: Key) -> Tree:
        """Returns the bonus's first state, from an example of one frame."""

    def visit(self, state: Tree, frames: Observation) -> tuple[Tree, Array]:
        """Returns the new state, and the novelty of each of (N, ...) frames."""


@dataclass(frozen=True)
class InPython:
    """This adapter makes a `Bonus` of an object that keeps its own state, and so runs only under the host loop."""

    bonus: Any
    is_on_host = takes_numpy = True

    def init(self, frame: Observation, key: Key) -> None:
        return None

    def visit(self, state: Tree, frames: Observation) -> tuple[Tree, Array]:
        return state, self.bonus.visit(frames)


def novelty_of(bonus: Bonus, state: Tree, frames: Observation, valid: Array) -> tuple[Tree, Array]:
    """Visits (T, N) frames in their order. It returns the new state and each one's novelty, which is 0 for filler."""
    if isinstance(valid, jax.core.Tracer):
        state, novelty = jax.lax.scan(bonus.visit, state, frames)
        return state, novelty * valid
    novelty = np.zeros(valid.shape)
    for time in np.flatnonzero(valid.any(1)):
        seen = jax.tree.map(lambda part, time=time: part[time, valid[time]], frames)
        if getattr(bonus, "takes_numpy", False):
            state, novelty[time, valid[time]] = bonus.visit(jax.tree.map(_writable, state), seen)
        else:
            state, novelty[time, valid[time]] = _visit(bonus, state, seen)
    return state, novelty


_writable = functools.partial(np.require, requirements="W")


@functools.partial(jax.jit, static_argnames="bonus", donate_argnames="state")
def _visit(bonus: Bonus, state: Tree, frames: Observation) -> tuple[Tree, Array]:
    return bonus.visit(state, frames)
