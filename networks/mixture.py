"""Several policies as one, which draws one of them for each game."""

import copy
import functools
from collections.abc import Iterator
from typing import Any, Self

import jax
import numpy as np

from jaxcade.networks.layers.seats import MIXTURE
from jaxcade.networks.model import Model
from jaxcade.networks.policy_models import PlainModel
from jaxcade.networks.settings import MixtureSettings
from jaxcade.networks.types import Key, Tree

_LEAST_SHARE = 1e-4


class MixtureModel(PlainModel):
    kind, _defaults = "mixture", MixtureSettings()

    def blank_cell(self, num_envs: int) -> Tree:
        return np.zeros(num_envs, np.int32), super().blank_cell(num_envs)

    def noise(self, greedy: bool) -> Key | None:
        return self.next_key()

    def members(self) -> Iterator[tuple[float, Self]]:
        """Yields each member's share, and a mixture of that member alone."""
        shares = np.asarray(self.train_state.constants[MIXTURE]["shares"])
        for place in np.flatnonzero(shares):
            alone, own = copy.copy(self), {"shares": np.float32(np.arange(len(shares)) == place)}
            alone.train_state = self.train_state._replace(constants=self.train_state.constants | {MIXTURE: own})
            yield shares[place], alone


def mixture_of(like: Model, params: Tree, shares: Any) -> MixtureModel:
    """Builds a mixture from stacked weights of the network `like`, without those that are as good as never played."""
    shares = np.where(np.asarray(shares) > _LEAST_SHARE, shares, 0)
    # A power of two, so that few sizes are ever compiled.
    kept = (-shares).argsort()[: 1 << (np.count_nonzero(shares).item() - 1).bit_length()]
    settings = MixtureSettings.part_of(like.settings).replace(members=len(kept))
    mixture = copy.copy(_blank(tuple(like.inpShape.items()), like.action_form, settings))
    mixture.environment, mixture.needs_calibration = like.environment, like.needs_calibration
    own = {"params": jax.tree.map(lambda each: np.asarray(each)[kept], params)}
    mixture.restart_from(like.get_variables() | own | {MIXTURE: {"shares": shares[kept] / shares.sum()}})
    return mixture


@functools.lru_cache(maxsize=8)
def _blank(shapes: tuple[Any, ...], actions: Any, settings: MixtureSettings) -> MixtureModel:
    return MixtureModel(dict(shapes), actions, settings=settings, seed=0)
