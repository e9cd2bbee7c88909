"""Policy-space response oracles (Lanctot and others, 2017): a league in which each new policy answers the pool.

The result is no single policy, but the mixture of the pool that the solver gives.
"""

from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp

from jaxcade.handlers.algorithm import State
from jaxcade.handlers.self_play.pool import LEARNER
from jaxcade.learners.league import League, LeagueLearner
from jaxcade.learners.settings.multi_agent import PSROSettings
from jaxcade.networks.mixture import MixtureModel, mixture_of
from jaxcade.networks.types import File


@dataclass(frozen=True, kw_only=True)
class PSRO(League):
    def snapshot(self, state: Any) -> State:
        """The next response keeps the features, and starts again from random play."""
        params = state.network.params
        params = params | {"policy": jax.tree.map(jnp.zeros_like, params["policy"])}
        return super().snapshot(state).changed(network=state.network._replace(params=params))


class PSROLearner(LeagueLearner):
    """Its `cnn` is the response that is being trained, and its weights files hold the mixture."""

    settings_class = PSROSettings
    algorithm_class = PSRO

    @property
    def result(self) -> MixtureModel:
        """Until the first response has joined the pool, that response stands in for the mixture."""
        pool = self.state.pool
        shares = pool.shares if pool.is_member.sum() > 1 else jax.nn.one_hot(LEARNER, len(pool.shares))
        return mixture_of(self.cnn, pool.params, shares)

    def save(self, file: File) -> None:
        self.result.save(file)
