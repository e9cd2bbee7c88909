"""Arenas that are each played once, side by side, for a score."""

import functools
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np
from gymnasium.vector.utils import create_empty_array

from jaxcade.envs.animalai.actions import NUM_ACTIONS
from jaxcade.envs.arena.env import Arena
from jaxcade.envs.arena.plan import ArenaPlan
from jaxcade.envs.arena.world import World
from jaxcade.envs.base import Environment, Step, checked_actions
from jaxcade.envs.functional.base import Info
from jaxcade.envs.functional.observations import Statistics
from jaxcade.envs.spec import ArenaProtocol, ArraySpec, EnvSpec, Observation


class Exam(Environment):
    """In an exam, copy i plays plan i, spawned by `seeds[i]`, and stands still once it has ended.

    The arenas are arguments of the compiled code, so exams with as many plans and `parts` share it.
    """

    def __init__(
        self,
        plans: Sequence[ArenaPlan],
        seeds: np.ndarray,
        protocol: ArenaProtocol,
        parts: int = 0,
        normalization: dict[str, Any] | None = None,
        is_traced: bool = False,
    ) -> None:
        self._arena = Arena.of(plans, protocol, parts=parts).replace(is_traced=is_traced)
        self._seeds, self.num_envs = seeds, len(plans)
        blank: Any = create_empty_array(self._arena.observation_space, 1)
        blank = {name: part[0] for name, part in blank.items()}
        self._scale = Statistics.described(normalization, blank).scale if normalization else lambda seen: seen
        observation = {name: ArraySpec.of(part) for name, part in self._scale(blank).items()}
        self.spec = EnvSpec("arena:", observation, tuple(range(NUM_ACTIONS)), None, "", normalization, protocol)
        self.watch = lambda: None
        """`watch` is called after each step."""

    def start_games(self) -> Observation:
        self._worlds, info = _start(self._arena, self._seeds)
        return self._scale(jax.device_get(info.obs))

    def send(self, actions: np.ndarray) -> None:
        self._worlds, self._info = _step(self._arena, self._worlds, checked_actions(self, actions))

    def receive(self) -> Step:
        self.watch()
        info, no = jax.device_get(self._info), np.zeros(self.num_envs, bool)
        seen, self.trace = self._scale(info.obs), info.trace
        return Step(seen, info.reward, info.terminated, info.truncated, seen, no, ~no)

    @property
    def ended(self) -> np.ndarray:
        return np.asarray(self._worlds.ended)

    def render(self, copy: int = 0) -> np.ndarray:
        return np.asarray(_render(self._arena, self._worlds, copy))

    def close(self) -> None:
        pass


@jax.jit
def _start(arena: Arena, seeds: jax.Array) -> tuple[World, Info]:
    return jax.vmap(arena.start)(jax.numpy.arange(len(seeds)), seeds)


@functools.partial(jax.jit, donate_argnums=1)
def _step(arena: Arena, worlds: World, actions: jax.Array) -> tuple[World, Info]:
    return jax.vmap(arena.step)(worlds, actions)


@jax.jit
def _render(arena: Arena, worlds: World, copy: jax.Array) -> jax.Array:
    return arena.render(jax.tree.map(lambda part: part[copy], worlds))
