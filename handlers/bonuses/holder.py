"""What a bonus is, and the object that holds one's state."""

import functools
from typing import Protocol

import jax
import numpy as np
from flax import serialization

from jaxcade.envs.spec import Observation
from jaxcade.networks.types import Array, Key, Saved, Tree


class Bonus(Protocol):
    """Pure functions, so that every loop can run them."""

    def init(self, frame: Observation, key: Key) -> Tree:
        """The state, from an example of one frame."""

    def visit(self, state: Tree, frames: Observation) -> tuple[Tree, Array]:
        """The new state, and the novelty of each of (N, ...) frames."""


class BonusHolder:
    def __init__(self, bonus: Bonus, frame: Observation, key: Key) -> None:
        self.bonus, self.state = bonus, bonus.init(frame, key)

    def visit(self, frames: Observation) -> np.ndarray:
        if getattr(self.bonus, "takes_numpy", False):
            self.state, novelty = self.bonus.visit(np.require(self.state, requirements="W"), frames)
        else:
            self.state, novelty = _visit(self.bonus, self.state, frames)
        return np.asarray(novelty)

    def get_state(self) -> Saved:
        return {"state": jax.tree.map(np.array, serialization.to_state_dict(self.state))}

    def set_state(self, state: Saved) -> None:
        self.state = jax.device_put(serialization.from_state_dict(self.state, state["state"]), may_alias=False)


@functools.partial(jax.jit, static_argnames="bonus", donate_argnames="state")
def _visit(bonus: Bonus, state: Tree, frames: Observation) -> tuple[Tree, Array]:
    return bonus.visit(state, frames)
