"""Some environments that are acted on together, while the others play."""

import math
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from jaxcade.envs.base import Environment, Step
from jaxcade.envs.spec import Observation
from jaxcade.handlers.holds import blank_holds
from jaxcade.handlers.loops.pipeline.programs import Seen
from jaxcade.networks.types import Array, Key, Saved, Tree


class Group:
    def __init__(self, env: Environment, device: Any, memory: Tree, key: Key) -> None:
        self.env, self._device = env, device
        self._memory, self._holds, self._key = jax.device_put((memory, blank_holds(env.num_envs), key), device)
        self._acted: Seen | None = None
        """This is the step that is being played."""
        self._arrived: Step | None = None
        """This is the outcome of the step that is being played, if it has been waited for already."""

    def start(self, observation: Observation) -> None:
        """Starts the group on new games. A step that was being played is dropped."""
        no = np.zeros(self.env.num_envs, bool)
        self._acted, self._arrived = None, Step(observation, np.zeros(len(no)), no, no, observation, no, no)

    @property
    def has_acted(self) -> bool:
        return self._acted is not None

    def wait(self) -> Step:
        if self._arrived is None:
            self._arrived = self.env.receive()
        return self._arrived

    def turn(self, act: Callable, policy: Tree) -> Any:
        """Starts the next step, and returns the step that was being played, if there was one."""
        step, ending = self.wait(), self._acted
        observation, first = jax.device_put((step.observation, step.ended | ~step.valid), self._device)
        seen = self._memory, self._holds, observation, first
        actions, self._memory, extras, self._holds, self._key = act(policy, *seen, self._key)
        self._acted, self._arrived = Seen(observation, first, actions, extras), None
        self.env.send(jax.device_get(actions))
        return ending and ending._replace(successor=self._successor(step, observation))

    def _successor(self, step: Step, observation: Observation) -> Observation:
        """Returns the frames that a step led to: the next observation, but with the last frames of games that ended."""
        if not len(rows := np.flatnonzero(step.ended).astype(np.int32)):
            return observation
        rows = np.resize(rows, min(8 ** math.ceil(math.log2(len(rows)) / 3), len(step.ended)))  # few sizes to compile
        last = rows, jax.tree.map(lambda part: part[rows], step.successor)
        return _with_rows(observation, *jax.device_put(last, self._device))

    def get_state(self) -> Saved:
        arrays = self._memory, self._holds, self._key, self._acted and tuple(self._acted), tuple(self.wait())
        return dict(zip(("memory", "holds", "key", "acted", "arrived"), jax.tree.map(np.array, arrays), strict=True))

    def set_state(self, state: Saved) -> None:
        self._memory, self._key, acted = jax.device_put((state["memory"], state["key"], state["acted"]), self._device)
        self._holds = jax.device_put(state["holds"], self._device)
        self._acted, self._arrived = acted and Seen(*acted), Step(*state["arrived"])


@jax.jit
def _with_rows(observation: Observation, rows: Array, frames: Observation) -> Observation:
    return jax.tree.map(lambda old, new: old.at[rows].set(new), observation, frames)
