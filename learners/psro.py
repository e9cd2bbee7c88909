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
        """Adds the response to the pool, and starts the next, which keeps the features but begins from random play."""
        params = state.network.params
        params = params | {"policy": jax.tree.map(jnp.zeros_like, params["policy"])}
        return super().snapshot(state).changed(network=state.network._replace(params=params))


class PSROLearner(LeagueLearner):
    """This learner trains by PSRO. Its `cnn` is the response in training, and its weights files hold the mixture."""

    settings_class = PSROSettings
    algorithm_class = PSRO

    @property
    def result(self) -> MixtureModel:
        """Returns the pool's mixture. Until the first response has joined the pool, that response stands in for it."""
        pool = self.state.pool
        shares = pool.shares if pool.is_member.sum() > 1 else jax.nn.one_hot(LEARNER, len(pool.shares))
        return mixture_of(self.cnn, pool.params, shares)

    def save(self, file: File) -> None:
        self.result.save(file)
