"""The networks that may have an LSTM, and so play with more memory than a frame stack."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from jaxcade.networks import policy
from jaxcade.networks.algorithms.proximal import Proximal
from jaxcade.networks.algorithms.q_lambda import QLambda
from jaxcade.networks.model import Model, Shapes
from jaxcade.networks.settings import NetworkSettings, ProximalSettings, QLambdaSettings

Tree = Any


class RecurrentModel(Model):
    def blank_cell(self, num_envs: int) -> Any:
        """The LSTM's part of the memory."""
        return (np.zeros((num_envs, self.settings.hidden_units), np.float32),) * 2 if self.settings.lstm else None

    def observe(self, memory: Tree, observation: Tree, first: np.ndarray) -> tuple[np.ndarray, Tree]:
        """The logits or the action values, and the new memory, which is the frame stacks and the LSTM's state."""
        outputs, memory = policy.observe_with_cell(self.module, self._state.variables, memory, observation, first)
        return np.asarray(outputs), memory


class PlainModel(RecurrentModel):
    """Has no legacy methods: its algorithm does all the learning."""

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
    _defaults = QLambdaSettings()
    _algorithm_class = QLambda


class PPOModel(PlainModel):
    _defaults = ProximalSettings()
    _algorithm_class = Proximal
