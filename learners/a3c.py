"""Advantage actor-critic (Mnih and others, 2016): the algorithm, and `AsyncA3CLearner`, which holds it."""

from dataclasses import dataclass

import jax
import numpy as np

from jaxcade.envs.spec import Observation
from jaxcade.handlers.algorithm import Policy, State
from jaxcade.handlers.exploration import Sampling
from jaxcade.learners.asynchronous import AsyncAlgorithm, AsyncLearner
from jaxcade.learners.settings.asynchronous import A3CSettings
from jaxcade.networks.async_cnn import AsyncA3CCNN
from jaxcade.networks.losses.actor_critic import actor_critic_loss
from jaxcade.networks.losses.segment import Segment, merge_time
from jaxcade.networks.optimizer import Gradients
from jaxcade.networks.types import Array, Key, Metrics, Tree


@dataclass(frozen=True, kw_only=True)
class A3C(AsyncAlgorithm):
    """A3C samples its policy, and follows the policy gradient. Its loss is summed over time."""

    def metric_names(self) -> tuple[str, ...]:
        return "entropy", "loss", "policy_loss", "value_loss"

    def act(self, policy: Policy, memory: Tree, observation: Observation, first: Array, key: Key) -> tuple[Tree, ...]:
        logits, _, after = self.observe(policy, memory, observation, first)
        return Sampling(self.network.distribution)(logits, policy.steps, key), after, memory

    def gradients(self, state: State, segment: Segment, key: Key) -> tuple[Gradients, Metrics]:
        stacks, shape, now, variables = segment.stacks(), segment.first.shape, self.now(state), state.network.variables
        after = stacks, segment.cells(self.network, variables, stacks)

        def loss(heads: Tree) -> tuple[jax.Array, Metrics]:
            logits, values, _ = heads
            known = jax.lax.stop_gradient(values.reshape(shape))
            returns = segment.lambda_returns(segment.next_values(self.network, variables, after, known), now)
            actions, returns, weights = merge_time((segment.action, returns, segment.valid / shape[1]))
            return actor_critic_loss(self.network.distribution, logits, values, actions, returns, weights, now)

        return self.optimizer.gradients(state.network, loss, key, merge_time(stacks), segment.first, segment.memory[1])


class AsyncA3CLearner(AsyncLearner):
    """This learner samples its policy, and follows the policy gradient. `cnn_partial` builds an `AsyncA3CCNN`."""

    settings_class = A3CSettings
    model_class = AsyncA3CCNN
    algorithm_class = A3C

    def get_action(self, frame_buffer: np.ndarray) -> np.ndarray:
        """Returns the probability of each action."""
        return self.cnn.get_policy_output(frame_buffer)[0]

    def get_game_action(self, frame_buffer: np.ndarray, greedy: bool = False) -> np.integer:
        """Returns a draw from the policy, or with `greedy` its likeliest action."""
        with np.errstate(divide="ignore"):
            logits = np.log(self.get_action(frame_buffer))
        return self.action_handler.action_vect_to_game_action(logits if greedy else self.action_handler.jitter(logits))
