"""Players that have learned nothing, to set a pass rate beside."""

from typing import Any

import numpy as np

from jaxcade.envs.arena import rays
from jaxcade.envs.arena.env import NUM_ACTIONS
from jaxcade.envs.arena.kinds import TAGS
from jaxcade.envs.spec import ArenaProtocol, EnvSpec, Observation

_FORWARD, _BACK, _RIGHT, _LEFT = 3, 6, 1, 2
"""A flat action is the sum of a move and a turn."""


class RandomWalker:
    """A random walker holds each random action for about five steps, as Animal-AI's own random agent can."""

    protocol = ArenaProtocol(resolution=0)

    def __init__(self, seed: int) -> None:
        self._rng = np.random.default_rng(seed)

    def prepare(self, spec: EnvSpec, num_envs: int) -> Any:
        return np.zeros(num_envs, int), np.zeros(num_envs)

    def act(self, memory: Any, observation: Observation, first: np.ndarray) -> tuple[np.ndarray, Any]:
        actions, steps_left = memory
        is_due = steps_left <= 0
        actions = np.where(is_due, self._rng.integers(NUM_ACTIONS, size=len(first)), actions)
        return actions, (actions, np.where(is_due, self._rng.normal(5, 1, len(first)).round(), steps_left) - 1)


class Forager:
    """A forager steers by rays.

    It drives at the nearest food, turns from what is close ahead, and otherwise looks round and moves on.
    """

    protocol = ArenaProtocol(resolution=0, rays=10)
    _LOOK_STEPS, _CYCLE_STEPS, _TOO_CLOSE = 45, 85, 3.0

    def __init__(self, seed: int) -> None:
        self._angles = rays.angles(self.protocol.rays, self.protocol.ray_degrees)

    def prepare(self, spec: EnvSpec, num_envs: int) -> Any:
        return np.zeros(num_envs, int)

    def act(self, memory: Any, observation: Observation, first: np.ndarray) -> tuple[np.ndarray, Any]:
        """Returns the actions, and as the memory the number of steps without food in sight."""
        seen = observation["rays"].reshape(len(first), -1, rays.WIDTH)
        distance = seen[..., -1] * rays.LENGTH
        is_yellow, is_green = (seen[..., TAGS.index(tag)] > 0 for tag in ("yellow", "green"))
        is_food = np.where(is_yellow.any(1, keepdims=True), is_yellow, is_green)  # green would end the episode
        bearing = self._angles[np.where(is_food, distance, np.inf).argmin(1)]
        chase = _FORWARD * (abs(bearing) < 0.3) + _RIGHT * (bearing > 0) + _LEFT * (bearing < 0)
        is_blocked = distance[:, :5].min(1) < self._TOO_CLOSE + 0.3 * observation["velocity"][:, 2]
        wander = np.where(is_blocked | (memory % self._CYCLE_STEPS < self._LOOK_STEPS), _RIGHT, _FORWARD)
        return np.where(is_food.any(1), chase, wander), (memory + 1) * ~is_food.any(1)


class Braitenberg:
    """This player is the published heuristic (Voudouris and others, arXiv 2312.11414), with known results on Unity."""

    protocol = ArenaProtocol(resolution=0, rays=7, ray_degrees=30)

    def __init__(self, seed: int) -> None:
        angles = rays.angles(self.protocol.rays, self.protocol.ray_degrees)
        self._sides = angles == 0, angles < 0, angles > 0

    def prepare(self, spec: EnvSpec, num_envs: int) -> Any:
        return np.zeros(num_envs, int)

    def act(self, memory: Any, observation: Observation, first: np.ndarray) -> tuple[np.ndarray, Any]:
        """Returns the actions, which are also the memory. The first of the rules that holds decides each."""
        seen = observation["rays"].reshape(len(first), -1, rays.WIDTH)
        rules = [seen[:, side, TAGS.index(tag)].any(1) for tag in ("yellow", "green", "red") for side in self._sides]
        answers = [_FORWARD, _LEFT, _RIGHT] * 2 + [_BACK, _BACK + _LEFT, _BACK + _RIGHT]
        actions = np.select(rules, answers, np.where(np.isin(memory * ~first, (0, _BACK)), _LEFT, 0))
        return actions, actions


BASELINES: dict[str, Any] = {"random": RandomWalker, "heuristic": Forager, "braitenberg": Braitenberg}
