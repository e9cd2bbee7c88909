"""What PQN, PPO and their kin share: play a rollout, find its returns, and make a few passes over it."""

import logging
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp

from jaxcade.envs import Environment
from jaxcade.envs.spec import Observation
from jaxcade.handlers import Rollout
from jaxcade.handlers.algorithm import Algorithm, Policy, State
from jaxcade.handlers.exploration import Exploration
from jaxcade.handlers.minibatches import Minibatches
from jaxcade.learners.base import Learner
from jaxcade.networks.blueprint import VALUES, outputs_for
from jaxcade.networks.losses.distributions import Categorical, Distribution
from jaxcade.networks.losses.segment import merge_time
from jaxcade.networks.optimizer import TrainState
from jaxcade.networks.policy import after_acting
from jaxcade.networks.schedules import ScheduledSettings
from jaxcade.networks.types import UNSET, Array, File, Key, Metrics, Numeric, Tree
from jaxcade.networks.units import in_points


class LossBatch(NamedTuple):
    """A `LossBatch` holds what a loss is given about each step of a batch."""

    action: Array
    played_output: Array
    """These are the logits or the action values that the step was played by."""
    returns: Array
    advantage: Array
    """The advantage is the return less the value at the time of play, standardised over the whole rollout."""
    weight: Array
    """The steps' weights sum to 1, and a filler step has none."""
    distribution: Distribution = Categorical()
    """The distribution says what the outputs of a policy mean."""
    value_unit: Numeric = 1.0
    """A value's error should be divided by this unit."""
    reference_output: Array | None = None
    """These are the outputs of a reference policy to stay near, if there is one."""

    def reference_kl(self, outputs: Array) -> Array:
        """Returns the mean KL divergence from the reference policy, or 0 if there is none."""
        if self.reference_output is None:
            return jnp.zeros(())
        return self.weight @ self.distribution.divergence(outputs, self.reference_output)


@dataclass(frozen=True, kw_only=True)
class OnPolicy(Algorithm):
    """An on-policy algorithm plays a rollout, and makes a few passes over it.

    `ppo.py` has what is learned from each batch.
    """

    exploration: Exploration

    @property
    def distribution(self) -> Distribution:
        return getattr(self.network, "distribution", Categorical())

    def policy(self, state: Any) -> Tree:
        return Policy(self.played_variables(state.network), state.steps)

    def played_variables(self, network: TrainState) -> Tree:
        """Returns the variables to play by.

        A policy must learn from its own play, so any average of its weights is only for saving.
        """
        return network.variables if self._has_action_values else network.variables_with(network.params)

    @property
    def _has_action_values(self) -> bool:
        return outputs_for(self.optimizer.settings) == VALUES

    def act(self, policy: Policy, memory: Tree, observation: Observation, first: Array, key: Key) -> tuple[Tree, ...]:
        noise = key.ravel()[-2:] if self.network.writes else None
        outputs, values, after = self.observe(policy, memory, observation, first, noise)
        actions = self.exploration(outputs, policy.steps, key)
        after = after_acting(self.network, after, actions)
        return actions, after, self.extras(memory, after, outputs, values)

    def extras(self, before: Tree, after: Tree, outputs: Array, values: Array) -> dict[str, Tree]:
        return {"stacks": after[0], "before": before[1], "after": after[1], "output": outputs, "value": values}

    def learn(self, state: State, rollout: Rollout, key: Key) -> State:
        """Trains on a rollout for a few epochs. In the warm-up it only fits the input scaling."""
        if rollout.extras is None:
            raise ValueError("an on-policy learner learns only from its own play, and has not chosen these actions")
        return self.learn_on_policy(state, rollout, lambda state: self.train_epochs(state, rollout, key))

    def values(self, policy: Policy, extras: Tree) -> Array:
        return in_points(extras["value"], policy.variables)

    def estimate_returns(self, state: Any, rollout: Rollout, now: ScheduledSettings) -> tuple[TrainState, LossBatch]:
        """Returns the network to start from, and each step's return and advantage."""
        raise NotImplementedError

    def update(
        self, network: TrainState, inputs: Tree, rows: LossBatch, key: Key, now: ScheduledSettings
    ) -> tuple[TrainState, Array, Metrics]:
        """Learns from one batch. It also returns the outputs for each action, from before the update."""
        raise NotImplementedError

    def next_values(self, state: State, rollout: Rollout) -> jax.Array:
        played = rollout.extras
        after, variables = (played["stacks"], played["after"]), self.played_variables(state.network)
        return rollout.segment().next_values(self.network, variables, after, played["value"])

    def outputs_by(self, params: Tree, state: State, rollout: Rollout) -> jax.Array:
        """Returns what other weights would have output at each step, from the memory that the rollout began with."""
        played = rollout.extras
        inputs = merge_time(self._inputs(played)), rollout.first, jax.tree.map(lambda each: each[0], played["before"])
        outputs = self.network.apply(state.network.variables_with(params), *inputs)[0]
        return outputs.reshape(*rollout.first.shape, -1)

    def train_epochs(self, state: State, rollout: Rollout, key: Key) -> State:
        now = self.now(state)
        start, rows = self.estimate_returns(state, rollout, now)
        ticks, lanes = rollout.first.shape
        has_memory = bool(jax.tree.leaves(rollout.extras["before"]))
        steps, batches = self.steps(rollout, rows), Minibatches(ticks, lanes, now.batch_size, has_memory)

        def update(network: TrainState, drawn: Tree) -> tuple[TrainState, Metrics]:
            inputs, batch = self.batch(rollout.extras, drawn[1], *batches.take(steps, drawn))
            network, _, metrics = self.update(network, inputs, batch, key, now)
            return network, metrics

        network, metrics = jax.lax.scan(update, start, batches.epochs(key, now.epochs))
        metrics = jax.tree.map(jnp.mean, metrics) | self.rollout_metrics(rollout)
        return state.changed(network=network, metrics=state.metrics.add(metrics))

    def rollout_metrics(self, rollout: Rollout) -> Metrics:
        """Returns any metrics of a whole rollout, beside those of its updates."""
        return {}

    def steps(self, rollout: Rollout, rows: LossBatch) -> Tree:
        """Returns the (T, N) arrays that batches are cut from."""
        return self._inputs(rollout.extras), rollout.first, rows._replace(value_unit=UNSET)

    def _inputs(self, played: Tree) -> Tree:
        return self.network.as_replayed(played["stacks"], played["after"])

    def batch(self, played: Tree, lanes: Array, steps: Tree, counts: Numeric = True) -> tuple[Tree, LossBatch]:
        """Returns the network's inputs and the loss's rows for some `steps`. Any torso starts as it did in `lanes`."""
        stacks, first, rows = steps
        rows = merge_time(rows._replace(weight=rows.weight * counts / (rows.weight * counts).sum().clip(1)))
        return (merge_time(stacks), first, jax.tree.map(lambda each: each[0][lanes], played["before"])), rows


def standardized(numbers: Array, weights: Numeric) -> Array:
    centred = numbers - (weights * numbers).sum()
    return centred / (jnp.sqrt((weights * centred**2).sum()) + 1e-6)


class OnPolicyLearner(Learner):
    has_values = tolerates_lag = True
    _averaged_updates = 1  # each is the mean of a rollout's already

    @classmethod
    def for_env(
        cls, env: Environment, preset: str = "fast", *, seed: int = 0, load: File | None = None, **changes: Any
    ) -> Self:
        """Returns a learner with a preset that is fitted to `env`. Any setting may be changed by name."""
        learner = super().for_env(env, preset, seed=seed, load=load, **changes)
        asked, steps = learner.settings.batch_size, learner.rollout_steps * env.num_envs
        if asked > steps and "batch_size" not in changes:
            learner.settings = learner.settings.replace(batch_size=steps)
        elif asked > steps:
            message = "batch_size is %s, but a rollout has only %s steps, so that is each batch; raise rollout_steps"
            logging.getLogger(__name__).warning(message, asked, steps)
        return learner

    def metrics(self) -> dict[str, float | None]:
        """Returns metrics for a log, as means over the last rollout's updates."""
        return {"updates": None, **dict.fromkeys(self.state.metrics.names)} | super().metrics()
