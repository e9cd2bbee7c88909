"""The networks whose memory is always a pair: the frame stacks, and any torso's cell."""

from collections.abc import Sequence

import jax
import numpy as np

from jaxcade.networks import policy
from jaxcade.networks.layers.actor_critic import ADVANTAGES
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


class RecurrentModel(Model):
    def observe(self, memory: Tree, observation: Tree, first: np.ndarray) -> tuple[np.ndarray, Tree]:
        """The logits or the action values, and the new memory, which is the frame stacks and any torso's cell."""
        outputs, _, memory = policy.observe_with_cell(self.module, self._state.variables, memory, observation, first)
        return np.asarray(outputs), memory


class PlainModel(RecurrentModel):
    """Has no legacy methods: its learner's algorithm does all the learning."""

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
    _defaults = RecurrentQSettings()

    def observe(self, memory: Tree, observation: Tree, first: np.ndarray) -> tuple[np.ndarray, Tree]:
        values, memory = super().observe(memory, observation, first)
        return self.in_points(values), memory


class PPOModel(PlainModel):
    _defaults = ActorCriticSettings()


class SeatModel(PlainModel):
    _defaults = SeatSettings()


class ActorModel(PlainModel):
    _defaults = ActorSettings()


class CloningModel(PlainModel):
    _defaults = CloningSettings()


class ImplicitQModel(CloningModel):
    """Has a third head, of advantages. That stays out of its files, which are then those of any other policy."""

    def restart_from(self, variables: Tree) -> None:
        params, controls = variables["params"], self._blueprint.controls
        if controls:
            inputs = self._blueprint.example()
            fresh = self.module.init(self.key, inputs, np.zeros((1, controls.size)), method="with_advantages")["params"]
        else:
            fresh = {ADVANTAGES: jax.tree.map(np.zeros_like, params["policy"])}
        super().restart_from(variables | {"params": fresh | params})

    def _stored_variables(self) -> Tree:
        variables = self._state.variables
        params = {name: each for name, each in variables["params"].items() if not name.startswith(ADVANTAGES)}
        return variables | {"params": params}
