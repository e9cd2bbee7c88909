"""Implicit Q-learning (Kostrikov, Nair and Levine, 2021), which clones the better of the recorded actions."""

from dataclasses import dataclass

import jax
import jax.numpy as jnp
import optax

from jaxcade.envs.spec import Observation
from jaxcade.handlers import Rollout
from jaxcade.handlers.algorithm import State
from jaxcade.learners.bc import BCLearner, Cloning, cloning_loss
from jaxcade.learners.settings.offline import IQLSettings
from jaxcade.networks.layers.actor_critic import ADVANTAGES
from jaxcade.networks.losses.equations import bootstrap, expectile_loss
from jaxcade.networks.losses.returns import Batch
from jaxcade.networks.optimizer import Gradients, TrainState
from jaxcade.networks.schedules import ScheduledSettings
from jaxcade.networks.types import Key, Metrics, Tree


@dataclass(frozen=True, kw_only=True)
class ImplicitQ(Cloning):
    """This is implicit Q-learning on one trunk, with Q as the value plus an advantage.

    The averaged weights give the next state's value, where the paper's give Q. That saves a pass.
    """

    def init(self, network: TrainState, frame: Observation, key: Key) -> State:
        """Adds a third head, of advantages. That stays out of weights files, which are those of any other policy."""
        if controls := self.network.controls:
            stacks = jax.tree.map(lambda part: part[None, None].repeat(self.settings.frame_stack, 1), frame)
            fresh = self.network.init(key, stacks, jnp.zeros((1, controls.size)), method="with_advantages")["params"]
        else:
            fresh = {ADVANTAGES: jax.tree.map(jnp.zeros_like, network.params["policy"])}
        return super().init(self.optimizer.init(network.variables_with(fresh | network.params), False), frame, key)

    def metric_names(self) -> tuple[str, ...]:
        return *super().metric_names(), "q_loss", "value"

    def gradients(
        self, network: TrainState, batch: Batch, key: Key, now: ScheduledSettings
    ) -> tuple[Gradients, Metrics]:
        batch = batch.in_units(network.reward_unit)
        ahead = self.network.apply(network.variables, batch.next_states)[1]

        def loss(heads: Tree) -> tuple[jax.Array, Metrics]:
            outputs, values, advantages = heads
            q_loss = optax.l2_loss(values + advantages, bootstrap(batch.returns, batch.discounts, ahead)).mean()
            value_loss = expectile_loss(values, jax.lax.stop_gradient(values + advantages), now.expectile).mean()
            weights = jnp.exp(jnp.minimum(now.inverse_temperature * advantages, jnp.log(now.max_weight)))
            policy = self.network.distribution
            policy_loss, metrics = cloning_loss(policy, outputs, batch.actions, weights / weights.mean())
            metrics |= {"q_loss": q_loss, "value": values.mean()}
            return policy_loss + now.critic_weight * (q_loss + value_loss), metrics

        return self.optimizer.gradients(network, loss, key, batch.states, batch.actions, method="with_advantages")


class IQLLearner(BCLearner):
    """This learner is `BCLearner` with a weight on each recorded action, which grows with that action's advantage."""

    settings_class = IQLSettings
    algorithm_class = ImplicitQ
    trains_values = True

    def as_learned(self, game: Rollout) -> Rollout:
        return self.shaped(game)

    def sample(self) -> Batch:
        now = self._on_host().now(self.state)
        return self.exp_handler.sample(now.batch_size, int(now.n_step), float(now.discount))
