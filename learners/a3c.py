"""Advantage actor-critic (Mnih and others, 2016): the algorithm, and `AsyncA3CLearner`, which holds it.

Its loss is in `networks/algorithms/asynchronous.py`, where `AsyncA3CCNN` uses it too.
"""

from dataclasses import dataclass
from typing import Any

import jax
import numpy as np

from jaxcade.envs.spec import Observation
from jaxcade.handlers import Rollout
from jaxcade.handlers.algorithm import Algorithm, Policy, State
from jaxcade.handlers.exploration import Exploration, Sampling
from jaxcade.learners.settings.asynchronous import A3CSettings
from jaxcade.learners.shell import views
from jaxcade.learners.shell.asynchronous import AsyncLearner
from jaxcade.networks.algorithms.segment import Segment
from jaxcade.networks.async_cnn import AsyncA3CCNN
from jaxcade.networks.policy import observe_with_cell
from jaxcade.networks.types import Array, Key, Part, Tree


@dataclass(frozen=True, kw_only=True)
class A3C(Algorithm):
    exploration: Exploration

    def metric_names(self) -> tuple[str, ...]:
        return "entropy", "loss", "policy_loss", "value_loss"

    def act(self, policy: Policy, memory: Tree, observation: Observation, first: Array, key: Key) -> tuple[Tree, ...]:
        logits, _, after = observe_with_cell(self.descent.network, policy.variables, memory, observation, first)
        return self.exploration(logits, policy.steps, key), after, memory

    def learn(self, state: State, rollout: Rollout, key: Key) -> State:
        """One synchronous update. With workers, they find the gradients and the host applies them."""
        segment = rollout.segment(jax.tree.map(lambda part: part[0], rollout.extras))
        now = self.now(state)
        numbers = now.numbers | {"discount": now.discount}

        def update(state: State) -> State:
            gradients, metrics = self.descent.segment_gradients(state.network, segment, key, numbers)
            network = self.descent.apply(state.network, gradients, numbers, self.settings.rate_share_at(state.steps))
            return state.changed(network=network, metrics=state.metrics.add(metrics))

        return self.learn_on_policy(state, rollout, update)


class AsyncA3CLearner(AsyncLearner):
    """Samples its policy, and follows the policy gradient. `cnn_partial` builds an `AsyncA3CCNN`."""

    settings_class: Any = A3CSettings
    network_class = AsyncA3CCNN
    algorithm_class = A3C

    def _parts(self) -> dict[str, Part]:
        return super()._parts() | {"exploration": Sampling(self.cnn.module.distribution)}

    def _host_parts(self) -> dict[str, Part]:
        if self.cnn.module.controls or self.settings.hold_steps > 1:
            return self._parts()
        return self._parts() | {"exploration": views.through_handler(self.action_handler, samples=True)}

    def accumulate(self, segment: Segment) -> dict[str, float]:
        return self.cnn.accumulate_segment(segment)

    def get_action(self, frame_buffer: np.ndarray) -> np.ndarray:
        """The chance of each action."""
        return self.cnn.get_policy_output(frame_buffer)[0]

    def get_game_action(self, frame_buffer: Any = None, greedy: bool = False) -> np.integer:
        """A draw from the policy, or with `greedy` its likeliest action. The callbacks keep their own frames."""
        if self._is_in_a_game or frame_buffer is None:
            return super().get_game_action()
        with np.errstate(divide="ignore"):
            logits = np.log(self.get_action(frame_buffer))
        return self.action_handler.action_vect_to_game_action(logits if greedy else self.action_handler.jitter(logits))
