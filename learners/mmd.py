"""Magnetic mirror descent (Sokota and others, 2023): self-play that is pulled toward a slowly moving magnet.

Plain self-play circles round an equilibrium, and that pull makes it settle.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import jax
import optax

from jaxcade.envs.spec import Observation
from jaxcade.handlers import Rollout
from jaxcade.handlers.algorithm import State
from jaxcade.learners.ippo import IPPO, IPPOLearner
from jaxcade.learners.on_policy import LossBatch
from jaxcade.learners.ppo import clipped_loss
from jaxcade.learners.settings.multi_agent import MMDSettings
from jaxcade.networks.optimizer import TrainState, snapshot
from jaxcade.networks.schedules import ScheduledSettings
from jaxcade.networks.types import Key, Metrics, Tree


class MMDState(State):
    magnet: Tree = None


def magnetic_loss(
    logits: jax.Array, values: jax.Array, rows: LossBatch, settings: ScheduledSettings
) -> tuple[jax.Array, Metrics]:
    loss, metrics = clipped_loss(logits, values, rows, settings)
    reference_kl = rows.reference_kl(logits)
    return loss + settings.magnet_weight * reference_kl, metrics | {"reference_kl": reference_kl}


@dataclass(frozen=True, kw_only=True)
class MMD(IPPO):
    def init(self, network: TrainState, frame: Observation, key: Key) -> MMDState:
        return MMDState(**vars(super().init(network, frame, key)), magnet=snapshot(network.params))

    def with_other_weights(self, state: Any, change: Callable[[Tree], Tree]) -> Any:
        return state.changed(magnet=change(state.magnet))

    def estimate_returns(self, state: Any, rollout: Rollout, now: ScheduledSettings) -> tuple[TrainState, LossBatch]:
        network, rows = super().estimate_returns(state, rollout, now)
        return network, rows._replace(reference_output=self.outputs_by(state.magnet, state, rollout))

    def train_epochs(self, state: Any, rollout: Rollout, key: Key) -> State:
        after = super().train_epochs(state, rollout, key)
        rate = self.now(state).magnet_rate
        return after.changed(magnet=optax.incremental_update(after.network.params, state.magnet, rate))


class MMDLearner(IPPOLearner):
    """This learner trains by MMD. Its policy is meant to be sampled, as its likeliest actions are easy to exploit."""

    settings_class = MMDSettings
    algorithm_class = MMD
    _usual_objective = staticmethod(magnetic_loss)
