"""REPPO (Voelcker and others, 2025): a critic of actions learns from the latest rollout, and the actor climbs it.

There is no replay. The critic fits soft lambda returns by classification, and the actor may move only so far from
the policy that played.
"""

import functools
from dataclasses import dataclass
from typing import NamedTuple

import jax
import jax.numpy as jnp

from jaxcade.envs.spec import Observation
from jaxcade.handlers import Rollout
from jaxcade.handlers.algorithm import Algorithm, Policy, State
from jaxcade.handlers.exploration import Sampling
from jaxcade.handlers.minibatches import Minibatches
from jaxcade.learners.base import Learner
from jaxcade.learners.critics import Critics
from jaxcade.learners.settings.soft import REPPOSettings
from jaxcade.networks.keys import fold_in
from jaxcade.networks.losses.equations import chosen
from jaxcade.networks.losses.heads import HistogramHead
from jaxcade.networks.losses.segment import merge_time
from jaxcade.networks.losses.soft import Multiplier, expected, target_entropy
from jaxcade.networks.optimizer import TrainState
from jaxcade.networks.policy import push
from jaxcade.networks.schedules import ScheduledSettings
from jaxcade.networks.types import Array, Key, Metrics, Tree

_BINS = (151,)


class REPPOState(State):
    """This is REPPO's state, whose `network` is the actor."""

    critic: TrainState = None  # type: ignore[assignment]
    temperature: Multiplier = None  # type: ignore[assignment]
    divergence_weight: Multiplier = None  # type: ignore[assignment]


class Steps(NamedTuple):
    stacks: Tree
    action: Array
    played_output: Array
    returns: jax.Array
    next_features: Array
    """These are the critic's features of the next state and an action there, which it learns to predict."""
    goes_on: Array
    weight: Array


@dataclass(frozen=True, kw_only=True)
class REPPO(Algorithm):
    @functools.cached_property
    def critic(self) -> Critics:
        return Critics.beside(self, heads=1, each_action=_BINS, predicts_features=True)

    @property
    def head(self) -> HistogramHead:
        return HistogramHead(_BINS, reach=200.0 if self.settings.scale_rewards else 10_000.0)

    def metric_names(self) -> tuple[str, ...]:
        return "divergence", "entropy", "loss", "temperature", "value"

    def init(self, network: TrainState, frame: Observation, key: Key) -> REPPOState:
        critic = self.critic.start(network, frame, key, with_target=False)
        first = Multiplier.of(self.settings.first_temperature)
        state = super().init(network, frame, key)
        return REPPOState(**vars(state), critic=critic, temperature=first, divergence_weight=first)

    def act(self, policy: Policy, memory: Tree, observation: Observation, first: Array, key: Key) -> tuple[Tree, ...]:
        outputs, _, memory = self.observe(policy, memory, observation, first)
        actions = Sampling(self.network.distribution)(outputs, policy.steps, key)
        return actions, memory, {"stacks": memory[0], "output": outputs}

    def learn(self, state: REPPOState, rollout: Rollout, key: Key) -> REPPOState:
        """Trains on a rollout for a few epochs. In the warm-up it only fits the input scaling."""
        return self.learn_on_policy(state, rollout, lambda state: self.train_epochs(state, rollout, key))

    def train_epochs(self, state: REPPOState, rollout: Rollout, key: Key) -> REPPOState:
        now = self.now(state)
        steps = self.estimate_returns(state, rollout, fold_in(key, 0), now)
        ticks, lanes = rollout.first.shape
        batches = Minibatches(ticks, lanes, now.batch_size, in_sequences=False)

        def update(state: REPPOState, drawn: Tree) -> tuple[REPPOState, Metrics]:
            batch, own_key = merge_time(batches.take(steps, drawn)[0]), fold_in(key, 1 + state.network.updates)
            batch = batch._replace(weight=batch.weight / batch.weight.sum().clip(1))
            state, loss = self.update_critic(state, batch, own_key, now)
            state, metrics = self.update_actor(state, batch, own_key, now)
            return state, metrics | {"loss": loss}

        state, metrics = jax.lax.scan(update, state, batches.epochs(key, now.epochs))
        return state.changed(metrics=state.metrics.add(jax.tree.map(jnp.mean, metrics)))

    def estimate_returns(self, state: REPPOState, rollout: Rollout, key: Key, now: ScheduledSettings) -> Steps:
        """Returns the steps with their soft lambda returns, in which the next state's entropy counts as a reward."""

        def ahead(step: Tree) -> Tree:
            stacks, key = push(step[0], step[1], False), step[2]
            outputs, policy = (
                self.network.apply(state.network.variables, stacks)[0],
                self.network.distribution,
            )
            features = self.critic.network.apply(state.critic.variables, stacks, policy.sample(outputs, key))[1]
            return *self.soft_parts(state.critic.variables, stacks, outputs, key), features

        played, segment = rollout.extras, rollout.segment().in_units(state.network.reward_unit)
        keys = jax.random.split(key, len(rollout.first))
        values, entropy, features = jax.lax.map(ahead, (played["stacks"], rollout.successor, keys))
        bonus = ~segment.terminal * now.discount * state.temperature.value * entropy
        returns = segment._replace(reward=segment.reward + bonus).lambda_returns(values, now)
        return Steps(
            played["stacks"], rollout.action, played["output"], returns, features, ~segment.terminal, rollout.valid
        )

    def update_critic(
        self, state: REPPOState, batch: Steps, key: Key, now: ScheduledSettings
    ) -> tuple[REPPOState, Array]:
        def loss(heads: Tree) -> tuple[Array, Metrics]:
            (logits,), _, foreseen = heads
            if not self.critic.network.controls:
                return batch.weight @ self.head.loss(chosen(logits, batch.action), batch.returns, logits), {}
            misses = batch.goes_on * ((foreseen - batch.next_features) ** 2).mean(1)
            return batch.weight @ (self.head.loss(logits, batch.returns, logits) + now.auxiliary_weight * misses), {}

        gradients, metrics = self.critic.gradients(state.critic, loss, key, batch.stacks, batch.action)
        critic = self.critic.apply(state.critic, gradients, now.hyperparameters)
        return state.changed(critic=critic), metrics["loss"]

    def update_actor(
        self, state: REPPOState, batch: Steps, key: Key, now: ScheduledSettings
    ) -> tuple[REPPOState, Metrics]:
        """Updates the actor and its two multipliers. Where the policy has moved too far already, it only moves back."""
        policy, mean, temperature = self.network.distribution, batch.weight.dot, state.temperature.value

        def loss(heads: Tree) -> tuple[jax.Array, Metrics]:
            values, entropy = self.soft_parts(state.critic.variables, batch.stacks, heads[0], key)
            divergence = policy.divergence(batch.played_output, heads[0])
            losses = jnp.where(
                divergence < now.max_divergence,
                -values - temperature * entropy,
                state.divergence_weight.value * divergence,
            )
            metrics = {"value": values, "entropy": entropy, "divergence": divergence}
            return mean(losses), jax.tree.map(mean, metrics | {"lack": target_entropy(policy, heads[0], now) - entropy})

        gradients, metrics = self.optimizer.gradients(state.network, loss, key, batch.stacks)
        excess = metrics["divergence"] - now.max_divergence
        return state.changed(
            network=self.optimizer.apply(state.network, gradients, now.hyperparameters),
            temperature=state.temperature.after(metrics["lack"], now.temperature_rate),
            divergence_weight=state.divergence_weight.after(excess, now.temperature_rate),
        ), metrics | {"temperature": temperature}

    def soft_parts(self, critic: Tree, stacks: Tree, outputs: Array, key: Key) -> tuple[Array, Array]:
        """Returns the critic's expected value under the policy, and the policy's entropy."""

        def values_of(actions: Array | None) -> jax.Array:
            return self.head.values(self.critic.network.apply(critic, stacks, actions)[0][0])

        return expected(self.network.distribution, outputs, values_of, key)


class REPPOLearner(Learner):
    """This learner trains by REPPO. Its weights files hold the actor, and the critic is in its `state`."""

    settings_class = REPPOSettings
    algorithm_class = REPPO
    tolerates_lag = True
    _averaged_updates = 1  # each is the mean of a rollout's already
