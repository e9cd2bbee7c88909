"""What PQN, PPO and their kin share: play a rollout, find its returns, and make a few passes over it."""

import functools
import logging
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np

from jaxcade.envs import Environment
from jaxcade.envs.spec import Observation
from jaxcade.handlers import Rollout
from jaxcade.handlers.algorithm import Algorithm, Policy, State
from jaxcade.handlers.exploration import Exploration
from jaxcade.handlers.minibatches import Minibatches
from jaxcade.learners.shell.learner import Learner
from jaxcade.networks.algorithms.descent import TrainState
from jaxcade.networks.algorithms.distributions import Categorical, Distribution
from jaxcade.networks.algorithms.draws import branch
from jaxcade.networks.algorithms.segment import merge_time
from jaxcade.networks.algorithms.value_units import rescaled, value_unit
from jaxcade.networks.blueprint import VALUES, outputs_for
from jaxcade.networks.policy import observe_with_cell
from jaxcade.networks.schedules import Now
from jaxcade.networks.types import Array, File, Key, Metrics, Tree
from jaxcade.networks.units import in_points

_UNIT_RATE = 0.1


class LossBatch(NamedTuple):
    """What a loss is given about each step of a batch."""

    action: Array
    played_output: Array
    """The logits or the action values that it was played by."""
    returns: Array
    advantage: Array
    """The return less the value that it was played by, over the deviation of the whole rollout's."""
    weight: Array
    """They sum to 1, and filler has none."""
    distribution: Distribution = Categorical()
    """What the outputs of a policy mean."""
    value_unit: Array = 1.0
    """What a value's error should be divided by."""
    reference_output: Array = None
    """The outputs of a policy to stay near, if there is one."""

    def reference_kl(self, outputs: Array) -> Array:
        """The mean divergence from that policy."""
        if self.reference_output is None:
            return 0.0
        return self.weight @ self.distribution.divergence(outputs, self.reference_output)


Loss = Callable[[Array, Array, LossBatch, Now], tuple[Array, Metrics]]
"""From the network's outputs for each action and its values, to a number and any other metrics."""


@dataclass(frozen=True, kw_only=True)
class OnPolicy(Algorithm):
    exploration: Exploration
    loss: Loss

    @property
    def distribution(self) -> Distribution:
        return getattr(self.descent.network, "distribution", Categorical())

    def metric_names(self) -> tuple[str, ...]:
        column, outputs = np.ones(2, np.float32), np.ones((2, self.descent.network.num_actions), np.float32)
        controls, now = self.descent.network.controls, Now(self.settings, self.settings.numbers_at(0))
        actions = np.zeros((2, controls.size), np.float32) if controls else np.zeros(2, np.int32)
        rows = LossBatch(actions, outputs, column, column, column, self.distribution)
        return tuple(sorted({"loss", *jax.eval_shape(self.loss, outputs, column, rows, now)[1]}))

    def policy(self, state: Any) -> Tree:
        return Policy(self.played_variables(state.network), state.steps)

    def played_variables(self, network: TrainState) -> Tree:
        """A policy must learn from its own play, so any average of its weights is only for saving."""
        return network.variables if self._has_action_values else network.variables_with(network.params)

    @property
    def _has_action_values(self) -> bool:
        return outputs_for(self.descent.settings) == VALUES

    @functools.partial(jax.jit, static_argnames="self", inline=True)
    def act(self, policy: Policy, memory: Tree, observation: Observation, first: Array, key: Key) -> tuple[Tree, ...]:
        outputs, values, after = observe_with_cell(self.descent.network, policy.variables, memory, observation, first)
        return self.exploration(outputs, policy.steps, key), after, self.extras(memory, after, outputs, values)

    def extras(self, before: Tree, after: Tree, outputs: Array, values: Array) -> dict[str, Tree]:
        return {"stacks": after[0], "before": before[1], "after": after[1], "output": outputs, "value": values}

    @functools.partial(jax.jit, static_argnames="self", inline=True)
    def learn(self, state: State, rollout: Rollout, key: Key) -> State:
        """In the warm-up it only fits the input scaling."""
        if rollout.extras is None:
            raise ValueError("an on-policy learner learns only from its own play, and has not chosen these actions")
        return self.learn_on_policy(state, rollout, lambda state: self.train_epochs(state, rollout, key))

    def values(self, policy: Policy, extras: Tree) -> Array:
        return in_points(extras["value"], policy.variables)

    def estimate_returns(self, state: Any, rollout: Rollout, now: Now) -> tuple[TrainState, LossBatch]:
        """Finds each step's return and advantage."""
        network, played, shares = state.network, rollout.extras, rollout.valid / rollout.valid.sum().clip(1)
        returns = rollout.segment().in_units(network.reward_unit).lambda_returns(self.next_values(state, rollout), now)
        network, advantages = (
            rescaled(network, returns, shares, _UNIT_RATE),
            standardized(returns - played["value"], shares),
        )
        return network, LossBatch(
            rollout.action, played["output"], returns, advantages, rollout.valid, self.distribution
        )

    def next_values(self, state: State, rollout: Rollout) -> jax.Array:
        played = rollout.extras
        after, variables = (played["stacks"], played["after"]), self.played_variables(state.network)
        return rollout.segment().next_values(self.descent.network, variables, after, played["value"])

    def outputs_by(self, params: Tree, state: State, rollout: Rollout) -> jax.Array:
        """What other weights would have given at each step, from the memory that the rollout began with."""
        played = rollout.extras
        inputs = merge_time(played["stacks"]), rollout.first, jax.tree.map(lambda each: each[0], played["before"])
        outputs = self.descent.network.apply(state.network.variables_with(params), *inputs)[0]
        return outputs.reshape(*rollout.first.shape, -1)

    def train_epochs(self, state: State, rollout: Rollout, key: Key) -> State:
        now = self.now(state)
        start, rows = self.estimate_returns(state, rollout, now)
        ticks, lanes = rollout.first.shape
        steps, batches = self.steps(rollout, rows), Minibatches(ticks, lanes, now.batch_size, now.remembers)

        def update(network: TrainState, drawn: Tree) -> tuple[TrainState, Metrics]:
            inputs, batch = self.batch(rollout.extras, drawn[1], *batches.take(steps, drawn))
            network, _, metrics = self.update(network, inputs, batch, key, state)
            return network, metrics

        network, metrics = jax.lax.scan(update, start, batches.epochs(key, now.epochs))
        metrics = jax.tree.map(jnp.mean, metrics) | self.rollout_metrics(rollout)
        return state.changed(network=network, metrics=state.metrics.add(metrics))

    def rollout_metrics(self, rollout: Rollout) -> Metrics:
        """Returns any metrics of a whole rollout, beside those of its updates."""
        return {}

    def steps(self, rollout: Rollout, rows: LossBatch) -> Tree:
        """The (T, N) arrays that batches are cut from."""
        return rollout.extras["stacks"], rollout.first, rows._replace(value_unit=None)

    def batch(self, played: Tree, lanes: Array, steps: Tree, counts: Array = True) -> tuple[Tree, LossBatch]:
        """The network's inputs and the loss's rows, from some `steps`. Any torso starts as it did in those lanes."""
        stacks, first, rows = steps
        rows = merge_time(rows._replace(weight=rows.weight * counts / (rows.weight * counts).sum().clip(1)))
        return (merge_time(stacks), first, jax.tree.map(lambda each: each[0][lanes], played["before"])), rows

    def update(
        self, network: TrainState, inputs: Tree, rows: LossBatch, key: Key, state: State
    ) -> tuple[TrainState, jax.Array, Metrics]:
        """Also gives the outputs for each action, from before the update."""
        now = self.now(state)

        def loss(heads: Tree) -> tuple[Array, Metrics]:
            value, metrics = self.loss(heads[0], heads[1], rows._replace(value_unit=value_unit(network)), now)
            return value, {"outputs": heads[0], "own": metrics}

        gradients, found = self.descent.gradients(network, loss, branch(key, network.updates), *inputs)
        numbers = now.numbers
        if network.average is not None and not self._has_action_values:
            numbers = numbers | {"weight_averaging": jnp.minimum(now.weight_averaging, _keeping_a_tenth(network))}
        network = self.descent.apply(network, gradients, numbers, now.rate_share_at(state.steps))
        return network, found["outputs"], found["own"] | {"loss": found["loss"]}


def _keeping_a_tenth(network: TrainState) -> jax.Array:
    """Returns the share for an average of about the last tenth of the updates, so that a short run's does not lag."""
    return network.updates / (network.updates + 10.0)


def standardized(numbers: jax.Array, weights: Array) -> jax.Array:
    centred = numbers - (weights * numbers).sum()
    return centred / (jnp.sqrt((weights * centred**2).sum()) + 1e-6)


class OnPolicyLearner(Learner):
    algorithm_class: type[Algorithm] = OnPolicy
    has_values = tolerates_lag = True
    _averaged_updates = 1  # each is the mean of a rollout's already

    @classmethod
    def for_env(
        cls, env: Environment, preset: str = "fast", *, seed: int = 0, load: File | None = None, **changes: Any
    ) -> Self:
        """A learner with a preset that is fitted to `env`. Any setting may be changed by name."""
        learner = super().for_env(env, preset, seed=seed, load=load, **changes)
        asked, steps = learner.settings.batch_size, learner.rollout_steps * env.num_envs
        if asked > steps and "batch_size" not in changes:
            learner.settings = learner.settings.replace(batch_size=steps)
        elif asked > steps:
            message = "batch_size is %s, but a rollout has only %s steps, so that is each batch; raise rollout_steps"
            logging.getLogger(__name__).warning(message, asked, steps)
        return learner

    def metrics(self) -> dict[str, float | None]:
        """Figures for a log, as means over the last rollout's updates."""
        return {"updates": None, **dict.fromkeys(self._state.metrics.names)} | super().metrics()
