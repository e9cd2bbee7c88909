"""Puts the scaling of `normalize` on the observations of a rollout, or takes it off."""

from collections.abc import Callable

import jax
import numpy as np

from jaxcade.envs.functional.observations import Statistics
from jaxcade.envs.spec import EnvSpec, Observation
from jaxcade.handlers.rollout import Rollout
from jaxcade.masks import mask_of, with_mask, without_mask


class Scaling:
    """A scaling normalises a rollout's observations by the statistics in `spec`, or undoes that.

    It changes nothing if `spec` has no statistics.
    """

    def __init__(self, spec: EnvSpec) -> None:
        self._statistics = spec.normalization and Statistics.described(spec.normalization, without_mask(spec.blank()))

    def apply(self, rollout: Rollout) -> Rollout:
        return self._changed(rollout, Statistics.scale)

    def undo(self, rollout: Rollout) -> Rollout:
        return self._changed(rollout, Statistics.unscale)

    def _changed(self, rollout: Rollout, change: Callable[[Statistics, Observation], Observation]) -> Rollout:
        if not (statistics := self._statistics):
            return rollout

        def changed(frames: Observation) -> Observation:
            floats = jax.tree.map(np.float32, without_mask(frames))
            return with_mask(jax.device_get(change(statistics, floats)), mask_of(frames))

        return rollout._replace(observation=changed(rollout.observation), successor=changed(rollout.successor))
