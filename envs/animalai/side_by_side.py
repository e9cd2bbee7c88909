"""Steps several players at once. Each runs in real time, so taking turns would leave all but one idle."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import gymnasium
import numpy as np

from jaxcade.envs.base import Environment, Step, checked_actions, copy_seeds
from jaxcade.envs.spec import EnvSpec, Observation


class SideBySide(Environment):
    def __init__(self, copies: Sequence[gymnasium.Env], spec: EnvSpec, seed: int) -> None:
        self._copies, self._seed = copies, seed
        self._threads = ThreadPoolExecutor(len(copies))
        self.spec, self.num_envs = spec, len(copies)
        self.reseed(0)

    def reseed(self, branch: int) -> None:
        for copy, seed in zip(self._copies, copy_seeds(self._seed, self.num_envs, branch), strict=True):
            copy.np_random = np.random.default_rng(seed)

    def start_games(self) -> Observation:
        return _stacked(list(self._threads.map(lambda copy: copy.reset()[0], self._copies)))

    def send(self, actions: np.ndarray) -> None:
        self._results = self._threads.map(_step, self._copies, checked_actions(self, actions).tolist())

    def receive(self) -> Step:
        observations, successors, *columns = zip(*self._results, strict=True)
        reward, terminated, truncated = map(np.array, columns)
        never = np.zeros(self.num_envs, bool)
        return Step(_stacked(observations), reward, terminated, truncated, _stacked(successors), never, ~never)

    def render(self) -> np.ndarray:
        return np.asarray(self._copies[0].render())

    def close(self) -> None:
        for copy in self._copies:
            copy.close()
        self._threads.shutdown()


def _step(copy: gymnasium.Env, action: int) -> tuple[Any, ...]:
    successor, reward, terminated, truncated, _ = copy.step(action)
    return copy.reset()[0] if terminated or truncated else successor, successor, reward, terminated, truncated


def _stacked(observations: Sequence[dict[str, np.ndarray]]) -> Observation:
    return {name: np.stack([each[name] for each in observations]) for name in sorted(observations[0])}
