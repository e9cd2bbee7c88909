"""Running normalisation for an environment on the host, by the arithmetic that JAX environments use."""

import math
from dataclasses import replace
from typing import Any

import jax
import numpy as np

from jaxcade.envs.base import Environment, Step
from jaxcade.envs.functional.observations import Statistics, check_can_normalize
from jaxcade.envs.observations.spaces import Observer
from jaxcade.envs.spec import Observation
from jaxcade.masks import mask_of, with_mask, without_mask


class Normalized(Environment):
    def __init__(self, env: Environment) -> None:
        self._env, self.num_envs, self.helper_processes = env, env.num_envs, env.helper_processes
        self.time_limit = env.time_limit
        self._begin()

    def _begin(self) -> None:
        blank, self.observer = without_mask(self._env.spec.blank()), self._env.observer
        check_can_normalize(sum(math.prod(part.shape) for part in jax.tree.leaves(blank)))
        floats = jax.tree.map(lambda part: replace(part, dtype="float32"), without_mask(self._env.spec.observation))
        self.spec = replace(self._env.spec, observation=with_mask(floats, mask_of(self._env.spec.observation)))
        self.spec = replace(self.spec, has_goals=False)  # the two goals are scaled differently
        self._keep(Statistics.blank(blank))

    def _keep(self, statistics: Statistics) -> None:
        self._statistics = statistics
        learned = self._env.spec.wrapper_statistics
        self.spec = replace(self.spec, normalization=statistics.description(), wrapper_statistics=learned)

    def normalize_by(self, normalization: dict[str, Any], frozen: bool = False) -> None:
        self._keep(Statistics.described(normalization, self._statistics.mean).replace(frozen=np.bool_(frozen)))

    def teach_wrappers(self, statistics: dict[str, str], frozen: bool) -> None:
        self._env.teach_wrappers(statistics, frozen)
        self._keep(self._statistics)

    def observe_by(self, observer: Observer) -> None:
        self._env.observe_by(observer)
        self._begin()

    def use_masks(self, wanted: bool) -> None:
        self._env.use_masks(wanted)
        if self._env.spec.masks != self.spec.masks:
            self._begin()

    def start_games(self) -> Observation:
        return self._seen(self._env.reset())[0]

    def start_in_groups(self, size: int, branch: int) -> Observation:
        return self._seen(self._env.start_in_groups(size, branch))[0]

    def send(self, actions: np.ndarray) -> None:
        self._env.send(actions)

    def receive(self) -> Step:
        step = self._env.receive()
        self.final_infos = self._env.final_infos
        observation, successor = self._seen(step.observation, step.successor)
        return step._replace(observation=observation, successor=successor)

    def _seen(self, *observations: Observation) -> list[Observation]:
        """Normalises some batches of observations. Only the first is added to the statistics."""
        statistics, scaled = jax.device_get(_scaled(self._statistics, *map(without_mask, observations)))
        self._keep(statistics)
        return list(map(with_mask, scaled, map(mask_of, observations)))

    def info(self, key: str) -> np.ndarray:
        return self._env.info(key)

    def final_scores(self, totals: np.ndarray) -> np.ndarray:
        return self._env.final_scores(totals)

    def scores_so_far(self, totals: np.ndarray) -> np.ndarray:
        return self._env.scores_so_far(totals)

    def render(self) -> np.ndarray:
        return self._env.render()

    def reseed(self, branch: int) -> None:
        self._env.reseed(branch)

    def close(self) -> None:
        self._env.close()


@jax.jit
def _scaled(statistics: Statistics, *observations: Observation) -> tuple[Statistics, list[Observation]]:
    floats = jax.tree.map(lambda part: part.astype(np.float32), observations)
    statistics = statistics.add(floats[0])
    return statistics, list(map(statistics.scale, floats))
