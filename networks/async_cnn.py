"""The asynchronous learners' networks. One copy gathers gradients, and another applies them."""

import functools
from collections.abc import Sequence
from typing import Any, Self

import jax
import numpy as np

from jaxcade.networks import policy
from jaxcade.networks.algorithms.descent import Descent, TrainState, snapshot
from jaxcade.networks.algorithms.policy_gradient import PolicyGradient
from jaxcade.networks.algorithms.segment import Segment
from jaxcade.networks.cnn import QModel
from jaxcade.networks.files import legacy_layout
from jaxcade.networks.model import Model, Shapes
from jaxcade.networks.recurrent import RecurrentModel
from jaxcade.networks.settings import ASYNCHRONOUS, ActorCriticSettings, CNNSettings, NetworkSettings

Tree = Any


class AsyncModel(Model):
    """The legacy methods take frames as bytes, or as floats from 0 to 1 as the legacy clients gave them.

    Args:
        inp_shape: (None, stack, height, width).
        output_num: The number of actions.
        training_size: The usual number of states in a call to `accumulate_gradients`. Any other will do.
        stride, untie_biases: For the legacy network's two convolutions.
        settings: Any other network, loss or optimiser.
        seed: For the first weights; drawn from NumPy's global generator if None.
    """

    def __init__(
        self,
        inp_shape: Shapes,
        output_num: int,
        training_size: int,
        stride: Sequence[int] = (4, 2),
        untie_biases: bool = False,
        *,
        settings: NetworkSettings | None = None,
        seed: int | None = None,
    ) -> None:
        self.training_size = training_size
        self.accumulated_grads: list[np.ndarray] | None = None
        self._build(inp_shape, output_num, settings, stride, untie_biases, seed)

    @classmethod
    def _of_shape(cls, shapes: Shapes, num_actions: int, **options: Any) -> Self:
        return cls(shapes, num_actions, 1, **options)

    @property
    def white(self) -> int:
        """What the layers take for a legacy frame's 1: 255, unless they were not made for bytes."""
        plays_bytes = (self.environment or {}).get("observation", {}).get("dtype") == "uint8"
        return (
            255
            if self.settings.input_scaling == "255" or (self.settings.input_scaling == "centred" and plays_bytes)
            else 1
        )

    def get_gradients(self) -> list[np.ndarray] | None:
        """In the order and the layout of `get_parameters`."""
        return self.accumulated_grads

    def clear_gradients(self) -> None:
        self.accumulated_grads = None

    def gradient_step(self, gradients: Sequence[Any], rate_share: float = 1.0) -> None:
        """One step of the optimiser, with that share of its learning rate."""
        tree = legacy_layout.from_list(gradients, like=self._state.params)
        self._state = _apply(self._algorithm, self._state, tree, np.float32(rate_share))
        self.updates += 1

    def _gather(self, gradients: Tree) -> None:
        new, old = legacy_layout.to_list(gradients), self.accumulated_grads
        self.accumulated_grads = new if old is None else list(map(np.add, old, new))

    def _require_no_gradients(self) -> None:
        if self.accumulated_grads is not None:
            raise ValueError("gradients have been accumulated already; call clear_gradients first")

    def _input(self, state: Tree) -> Tree:
        return jax.tree.map(lambda x: x if x.dtype == np.uint8 else x * self.white, super()._input(state))


class AsyncQModel(AsyncModel, QModel):
    """Its target starts as a copy of the weights, and changes only through `set_target_parameters`."""

    _defaults = CNNSettings().replace(**ASYNCHRONOUS)
    _has_target = True

    def get_target_output(self, state: Tree) -> np.ndarray:
        variables = self._state.variables_with(self._state.target)
        return np.array(policy.action_values(self.module, variables, self._input(state)))

    def set_target_parameters(self, new_parms: Sequence[Any]) -> None:
        self._state = self._state._replace(target=snapshot(legacy_layout.from_list(new_parms, self._state.params)))

    def accumulate_segment(self, segment: Segment, n_step: int) -> dict[str, float]:
        """Adds the gradients of each step's error against its return, and gives figures to report."""
        figures, gradients = self._algorithm.segment_gradients(self._state, segment, self.discount, n_step)
        self._gather(gradients)
        return jax.tree.map(float, figures)

    def _accumulate_transitions(self, *transitions: Any) -> float:
        loss, gradients = self._algorithm.summed_gradients(self._state, self._transitions(*transitions))
        self._gather(gradients)
        return float(loss)


class AsyncTargetCNN(AsyncQModel):
    """Learns from single transitions, with the given `discount`."""

    def __init__(
        self,
        inp_shape: Shapes,
        output_num: int,
        discount: float,
        stride: Sequence[int] = (4, 2),
        untie_biases: bool = False,
        *,
        settings: NetworkSettings | None = None,
        seed: int | None = None,
    ) -> None:
        settings = self._own(settings).replace(discount=discount)
        super().__init__(inp_shape, output_num, 1, stride, untie_biases, settings=settings, seed=seed)

    @classmethod
    def _of_shape(cls, shapes: Shapes, num_actions: int, **options: Any) -> Self:
        return cls(shapes, num_actions, options["settings"].discount, **options)

    def accumulate_gradients(self, state: Tree, action: Any, reward: Any, state_tp1: Tree, terminal: Any) -> float:
        """Adds the gradients of the squared error against the target's estimate, and returns that error."""
        return self._accumulate_transitions(state, action, reward, state_tp1, terminal)


class AsyncTargetCNNNstep(AsyncQModel):
    """Learns from n-step returns."""

    def accumulate_gradients(self, states: Tree, actions: Any, rewards: Any) -> float:
        """`rewards` are finished returns. Keeps the gradients of the summed squared error, and returns it."""
        self._require_no_gradients()
        return self._accumulate_transitions(states, actions, rewards, states, np.ones(np.shape(rewards), bool))


class AsyncA3CCNN(AsyncModel, RecurrentModel):
    """A policy and a value."""

    _defaults = ActorCriticSettings().replace(**ASYNCHRONOUS)
    _algorithm_class = PolicyGradient

    def get_policy_output(self, state: Tree) -> np.ndarray:
        """(batch, actions) probabilities."""
        return np.array(self._algorithm.chances_and_values(self._state, self._alone(state))[0])

    def get_value_output(self, state: Tree) -> np.ndarray:
        """(batch, 1)."""
        return np.array(self._algorithm.chances_and_values(self._state, self._alone(state))[1])[:, None]

    def accumulate_gradients(self, states: Tree, actions: Any, rewards: Any) -> tuple[float, float]:
        """`rewards` are finished returns. Keeps the gradients, and returns the policy's loss and the value's."""
        self._require_no_gradients()
        states = self._alone(states)
        columns = self._columns(states, actions, rewards)
        figures, gradients = self._algorithm.summed_gradients(self._state, states, *columns)
        self._gather(gradients)
        return float(figures["policy_loss"]), float(figures["value_loss"])

    def accumulate_segment(self, segment: Segment) -> dict[str, float]:
        """Adds the gradients of a stretch of this policy's own play, and gives figures to report."""
        has_cuts = bool((segment.stop & segment.valid & ~segment.terminal)[:-1].any())
        figures, gradients = self._algorithm.segment_gradients(self._state, segment, self.discount, has_cuts)
        self._gather(gradients)
        return jax.tree.map(float, figures)

    def _alone(self, state: Tree) -> Tree:
        if self.settings.lstm:
            raise ValueError("this network has an LSTM, so a state alone is not enough; use AsyncLoop or PolicyTester")
        return self._input(state)


@functools.partial(jax.jit, static_argnames="algorithm", donate_argnames="state")
def _apply(algorithm: Descent, state: TrainState, gradients: Tree, rate_share: Any) -> TrainState:
    return algorithm.apply(state, gradients, rate_share)
