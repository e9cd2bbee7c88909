"""Soft actor-critic (Haarnoja and others, 2018), for continuous actions and for indices (Christodoulou, 2019).

Two critics learn from replay what an action and the policy's later entropy are worth. The actor climbs the lower of
their values, and a temperature holds its entropy at a target. The critics may normalise each batch, as in CrossQ
(Bhatt and others, 2024), with their kernels held at one length (Palenicek and others, 2025).
"""

import functools
from dataclasses import dataclass

import jax
import jax.numpy as jnp
import optax

from jaxcade.envs.spec import Observation
from jaxcade.handlers.algorithm import Policy
from jaxcade.handlers.exploration import Sampling
from jaxcade.learners.base import Learner
from jaxcade.learners.critics import Critics
from jaxcade.learners.off_policy import OffPolicy, ReplayState
from jaxcade.learners.settings.soft import SACSettings
from jaxcade.networks.keys import fold_in
from jaxcade.networks.layers.critic import with_unit_kernels
from jaxcade.networks.losses.equations import bootstrap, chosen
from jaxcade.networks.losses.returns import Batch
from jaxcade.networks.losses.sequences import forward
from jaxcade.networks.losses.soft import Multiplier, expected, target_entropy
from jaxcade.networks.optimizer import STATISTICS, TrainState
from jaxcade.networks.schedules import ScheduledSettings
from jaxcade.networks.types import UNSET, Array, Key, Metrics, Network, Numeric, Tree


class SACState(ReplayState):
    """This is SAC's state, whose `network` is the actor."""

    critic: TrainState = UNSET
    temperature: Multiplier = UNSET


@dataclass(frozen=True, kw_only=True)
class SAC(OffPolicy):
    @functools.cached_property
    def critic(self) -> Critics:
        return Critics.beside(self, heads=2, batch_norm=self.settings.batch_norm)

    def metric_names(self) -> tuple[str, ...]:
        return "entropy", "loss", "temperature", "value"

    def init(self, network: TrainState, frame: Observation, key: Key) -> SACState:
        critic, temperature = self.critic.start(network, frame, key), Multiplier.of(self.settings.first_temperature)
        return SACState(**vars(super().init(network, frame, key)), critic=critic, temperature=temperature)

    def act(self, policy: Policy, memory: Tree, observation: Observation, first: Array, key: Key) -> tuple[Tree, ...]:
        outputs, _, after = self.observe(policy, memory, observation, first)
        actions = Sampling(self.network.distribution)(outputs, policy.steps, key)
        return actions, after, None if after[1] is None else {"cell": memory[1]}

    def train_batch(self, state: SACState, key: Key) -> tuple[SACState, Metrics]:
        """Draws `critic_batches` batches, and trains the critics on each and the actor on the last alone."""
        for index in range(1, self.settings.critic_batches):
            batch, weights, _ = self.draw(state, own_key := fold_in(key, 1 + index))
            state, _ = self.update_critics(state, batch, _shares(batch, weights), fold_in(own_key, 0), self.now(state))
        return super().train_batch(state, key)

    def update(self, state: SACState, batch: Batch, weights: Numeric, key: Key) -> tuple[SACState, Metrics]:
        now, shares = self.now(state), _shares(batch, weights)
        state, of_critics = self.update_critics(state, batch, shares, key, now)
        state, of_actor = self.update_actor(state, batch, shares, fold_in(key, 1), now)
        return state, of_critics | of_actor

    def update_critics(
        self, state: SACState, batch: Batch, shares: Array, key: Key, now: ScheduledSettings
    ) -> tuple[SACState, Metrics]:
        """Makes one update of the critics, and moves their target.

        The critics were not there as the steps were played, so any torso of theirs starts blank.
        """
        critic, network, unremembered = state.critic, self.critic.network, batch.without_memory()
        outputs = forward(batch, self.network, state.network.variables, "outputs")[1]
        here, ahead = forward(unremembered, network, critic.target_variables, "encoded")

        def both(network: Network, here: Array, next_actions: Array | None) -> tuple[jax.Array, jax.Array]:
            """Values the steps and their successors. Batch norm must see the two as one batch, in the target too.

            A rare state damps its own value in a batch. By running statistics it would not, and would feed on itself.
            """
            if not network.batch_norm:
                return network.valued(here, batch.actions)[0], network.valued(ahead, next_actions)[0]
            actions = None if next_actions is None else jnp.concatenate([batch.actions, next_actions])
            heads = network.valued(jnp.concatenate([here, ahead]), actions)[0]
            return heads[:, : len(here)], heads[:, len(here) :]

        def target_values(next_actions: Array | None) -> jax.Array:
            as_in_training = {"rngs": {"dropout": key}, "mutable": STATISTICS, "method": both}
            return network.apply(critic.target_variables, here, next_actions, **as_in_training)[0][1].min(0)

        values, entropy = expected(self.network.distribution, outputs, target_values, key)
        targets = bootstrap(batch.returns, batch.discounts, values + state.temperature.value * entropy)

        def valued(network: Network, *inputs: Tree) -> jax.Array:
            next_actions = self.network.distribution.sample(outputs, key) if network.controls else None
            return both(network, batch.here(network.encoded(*inputs)), next_actions)[0]

        def loss(heads: jax.Array) -> tuple[jax.Array, Metrics]:
            taken = heads if network.controls else jax.vmap(chosen, (0, None))(heads, batch.actions)
            return shares @ optax.l2_loss(taken - targets).sum(0), {"errors": jnp.abs(taken - targets).mean(0)}

        inputs = unremembered.inputs(network, critic.variables)
        gradients, metrics = self.critic.gradients(critic, loss, key, *inputs, method=valued)
        critic = self.critic.apply(critic, gradients, now.hyperparameters)
        if network.batch_norm:
            critic = critic._replace(params=with_unit_kernels(critic.params))
        return state.changed(critic=critic.with_target_moved(now.target_rate)), metrics

    def update_actor(
        self, state: SACState, batch: Batch, shares: Array, key: Key, now: ScheduledSettings
    ) -> tuple[SACState, Metrics]:
        temperature, actor = state.temperature, self.network
        encoded = forward(batch.without_memory(), self.critic.network, state.critic.variables, "encoded")[0]

        def cautious_values(actions: Array | None) -> jax.Array:
            return self.critic.network.apply(state.critic.variables, encoded, actions, method="valued")[0].min(0)

        def loss(outputs: jax.Array) -> tuple[Array, Metrics]:
            outputs = batch.here(outputs)
            values, entropy = expected(actor.distribution, outputs, cautious_values, key)
            lack = shares @ (target_entropy(actor.distribution, outputs, now) - entropy)
            metrics = {"value": shares @ values, "entropy": shares @ entropy, "lack": lack}
            return -shares @ (values + temperature.value * entropy), metrics

        inputs = batch.inputs(actor, state.network.variables)
        gradients, metrics = self.optimizer.gradients(state.network, loss, key, *inputs, method="outputs")
        network = self.optimizer.apply(state.network, gradients, now.hyperparameters)
        state = state.changed(network=network, temperature=temperature.after(metrics["lack"], now.temperature_rate))
        return state, {"value": metrics["value"], "entropy": metrics["entropy"], "temperature": temperature.value}


def _shares(batch: Batch, weights: Numeric) -> jax.Array:
    weights = jnp.broadcast_to(weights, len(batch.actions))
    return weights / weights.sum().clip(1)


class SACLearner(Learner):
    """This learner trains by SAC. Its weights files hold the actor; the critics and the replay are in its `state`."""

    settings_class = SACSettings
    algorithm_class = SAC
    tolerates_lag = True
