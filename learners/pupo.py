"""PuPO, the PPO of PufferLib: advantages are corrected for how far the policy has moved, and decide what is learned.

Before each update it finds V-trace advantages from the latest ratios, and draws whole environments' rollouts by them.
"""

from dataclasses import dataclass

import jax
import jax.numpy as jnp

from jaxcade.handlers import Rollout
from jaxcade.handlers.algorithm import State
from jaxcade.learners.on_policy import standardized
from jaxcade.learners.ppo import PPO, PPOLearner, clipped_terms, ratios_of
from jaxcade.learners.settings.on_policy import PuPOSettings
from jaxcade.networks.losses.returns import lambda_return
from jaxcade.networks.losses.segment import Segment
from jaxcade.networks.optimizer import TrainState
from jaxcade.networks.schedules import ScheduledSettings
from jaxcade.networks.types import Array, Key, Metrics


def corrected_advantages(segment: Segment, errors: Array, ratios: Array, now: ScheduledSettings) -> jax.Array:
    """Returns V-trace advantages, from each step's TD error and probability ratio.

    An action that has become less likely since it was played counts for less, and so does all that followed it.
    """
    shares = jnp.minimum(ratios, 1)
    mix = jnp.where(segment.stop, 0.0, now.gae_lambda * shares)
    return lambda_return(shares * errors, ~segment.terminal * now.discount, jnp.zeros_like(errors), mix)


@dataclass(frozen=True, kw_only=True)
class PuPO(PPO):
    def train_epochs(self, state: State, rollout: Rollout, key: Key) -> State:
        now, played, segment = self.now(state), rollout.extras, rollout.segment().in_units(state.network.reward_unit)
        start, rows = self.estimate_returns(state, rollout, now)
        ahead = self.next_values(state, rollout)
        errors = rollout.valid * (segment.reward + ~segment.terminal * now.discount * ahead - played["value"])
        ticks, lanes = errors.shape
        count = min(-(-now.batch_size // ticks), lanes)

        def update(carry: tuple[TrainState, jax.Array], key: Key) -> tuple[tuple[TrainState, jax.Array], Metrics]:
            network, ratios = carry
            advantages = corrected_advantages(segment, errors, ratios, now)
            priorities = (jnp.abs(advantages).sum(0) + 1e-6) ** now.priority_alpha
            drawn = jax.random.choice(key, lanes, (count,), p=priorities / priorities.sum())
            steps = self.steps(rollout, rows._replace(returns=played["value"] + advantages, advantage=advantages))
            inputs, batch = self.batch(played, drawn, jax.tree.map(lambda part: part[:, drawn], steps))
            # After they are standardised, which would undo it.
            importance = jnp.tile((priorities[drawn] / priorities.mean()) ** -now.priority_beta, ticks)
            batch = batch._replace(advantage=importance * standardized(batch.advantage, batch.weight))
            network, outputs, metrics = self.update(network, inputs, batch, key, now)
            return (network, ratios.at[:, drawn].set(ratios_of(outputs, batch).reshape(ticks, count))), metrics

        keys = jax.random.split(key, now.epochs * -(-lanes // count))
        (network, _), metrics = jax.lax.scan(update, (start, jnp.ones_like(errors)), keys)
        metrics = jax.tree.map(jnp.mean, metrics) | self.rollout_metrics(rollout)
        return state.changed(network=network, metrics=state.metrics.add(metrics))


class PuPOLearner(PPOLearner):
    """This learner trains by PuPO. Its weights are those of any other policy."""

    settings_class = PuPOSettings
    algorithm_class = PuPO
    _usual_objective = staticmethod(clipped_terms)
