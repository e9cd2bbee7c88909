"""The networks whose memory is always a pair: the frame stacks, and any torso's cell."""

from collections.abc import Sequence

import numpy as np

from jaxcade.networks import policy
from jaxcade.networks.model import Model, Shapes
from jaxcade.networks.settings import (
    ActorCriticSettings,
    ActorSettings,
    CloningSettings,
    NetworkSettings,
    RecurrentQSettings,
    SeatSettings,
)
from jaxcade.networks.types import Tree


class PolicyModel(Model):
    def observe(
        self, memory: Tree, observation: Tree, first: np.ndarray, greedy: bool = False
    ) -> tuple[np.ndarray, Tree]:
        """Returns the logits or the action values, and the new memory: the frame stacks and any torso's cell.

        `greedy` matters only to a network that writes its actions.
        """
        inputs = memory, observation, first, self.noise(greedy)
        with policy.running(self.module):
            outputs, _, memory = policy.observe_with_cell(self.module, self.train_state.variables, *inputs)
        return np.asarray(outputs), memory


class PlainModel(PolicyModel):
    """A plain model has no legacy methods: its learner's algorithm does all the learning."""

    def __init__(
        self,
        shapes: Shapes,
        num_actions: int,
        untie_biases: bool = False,
        *,
        stride: Sequence[int] = (4, 2),
        settings: NetworkSettings | None = None,
        seed: int | None = None,
    ) -> None:
        self._build(shapes, num_actions, settings, stride, untie_biases, seed)


class PQNModel(PlainModel):
    kind, _defaults = "pqn", RecurrentQSettings()

    def observe(
        self, memory: Tree, observation: Tree, first: np.ndarray, greedy: bool = False
    ) -> tuple[np.ndarray, Tree]:
        values, memory = super().observe(memory, observation, first)
        return self.in_points(values), memory


class PPOModel(PlainModel):
    kind, _defaults = "policy", ActorCriticSettings()


class SeatModel(PlainModel):
    kind, _defaults = "seats", SeatSettings()


class ActorModel(PlainModel):
    kind, _defaults = "actor", ActorSettings()


class CloningModel(PlainModel):
    kind, _defaults = "cloning", CloningSettings()
