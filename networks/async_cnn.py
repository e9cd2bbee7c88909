"""The asynchronous learners' networks. One copy gathers gradients, and another applies them."""

from collections.abc import Callable, Sequence
from typing import Any, Self

import jax
import numpy as np
import scipy

from jaxcade.networks import policy
from jaxcade.networks.cnn import QModel
from jaxcade.networks.files import legacy_layout
from jaxcade.networks.losses.equations import bootstrap, chosen
from jaxcade.networks.losses.legacy import policy_gradients, q_gradients
from jaxcade.networks.model import Model, Shapes
from jaxcade.networks.optimizer import Gradients, snapshot
from jaxcade.networks.policy_models import PolicyModel
from jaxcade.networks.settings import ASYNCHRONOUS, ActorCriticSettings, CNNSettings, NetworkSettings
from jaxcade.networks.types import Array, Tree

UNHALVED = 2
"""This factor undoes the halving of the loss, as asynchronous Q-learning descends on the whole squared error."""


class AsyncModel(Model):
    """An asynchronous model is a network that accumulates gradients, and applies them in a separate call.

    Its legacy methods take frames as bytes, or as floats from 0 to 1 as the legacy clients gave them.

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
    def of_shape(cls, shapes: Shapes, num_actions: int, *more: Any, **options: Any) -> Self:
        return super().of_shape(shapes, num_actions, *more or (1,), **options)

    @property
    def white(self) -> int:
        """Returns what the layers take for a legacy frame's 1: that is 255, unless they were not made for bytes."""
        plays_bytes = (self.environment or {}).get("observation", {}).get("dtype") == "uint8"
        return 255 if self.settings.input_scaling == "255" or (self.settings.centres_input and plays_bytes) else 1

    def get_gradients(self) -> list[np.ndarray] | None:
        """Returns the accumulated gradients, if there are any, in the order and the layout of `get_parameters`."""
        return self.accumulated_grads

    def clear_gradients(self) -> None:
        self.accumulated_grads = None

    def gradient_step(self, gradients: Sequence[Array]) -> None:
        """Makes one step of the optimiser."""
        tree = Gradients(legacy_layout.from_list(gradients, like=self.train_state.params), {})
        self.train_state = self.optimizer.apply(self.train_state, tree, self._hyperparameters())

    def _accumulate(self, gradients_of: Callable, *inputs: Tree) -> dict[str, float]:
        """Adds the gradients that a legacy loss gives, and returns its metrics."""
        gradients, metrics = gradients_of(
            self.optimizer, self.train_state, *inputs, self.next_key(), self._hyperparameters()
        )
        new, old = legacy_layout.to_list(gradients.params), self.accumulated_grads
        self.accumulated_grads = new if old is None else list(map(np.add, old, new))
        self.train_state = self.train_state._replace(constants=self.train_state.constants | gradients.statistics)
        return {name: float(value) for name, value in metrics.items() if not value.ndim}

    def _require_no_gradients(self) -> None:
        if self.accumulated_grads is not None:
            raise ValueError("gradients have been accumulated already; call clear_gradients first")

    def _input(self, state: Tree) -> Tree:
        return jax.tree.map(lambda x: x if x.dtype == np.uint8 else x * self.white, super()._input(state))


class AsyncQModel(AsyncModel, QModel):
    """This asynchronous Q-network has a target network, which starts as a copy of the weights.

    The target changes only through `set_target_parameters`.
    """

    _defaults = CNNSettings().replace(**ASYNCHRONOUS)
    _has_target = True

    def get_target_output(self, state: Tree) -> np.ndarray:
        variables = self.train_state.variables_with(self.train_state.target)
        return self.in_points(policy.outputs_of(self.module, variables, self._input(state)))

    def set_target_parameters(self, new_parms: Sequence[Array]) -> None:
        self.train_state = self.train_state._replace(
            target=snapshot(legacy_layout.from_list(new_parms, self.train_state.params))
        )

    def _accumulate_transitions(self, *transitions: Tree) -> float:
        batch = self._transitions(*transitions).in_units(self.train_state.reward_unit)
        return self._accumulate(q_gradients, batch, UNHALVED * len(batch.actions))["loss"]


class AsyncTargetCNN(AsyncQModel):
    """This asynchronous Q-network learns from single transitions, with the given `discount`."""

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
    def of_shape(cls, shapes: Shapes, num_actions: int, *more: Any, **options: Any) -> Self:
        return super().of_shape(shapes, num_actions, options["settings"].discount, **options)

    def accumulate_gradients(
        self, state: Tree, action: Array, reward: Array, state_tp1: Tree, terminal: Array
    ) -> float:
        """Adds the gradients of the squared error against the target's estimate, and returns that error."""
        return self._accumulate_transitions(state, action, reward, state_tp1, terminal)


class AsyncTargetCNNSarsa(AsyncTargetCNN):
    """This asynchronous Q-network learns by Sarsa: its target is the value of the action that was taken next."""

    def accumulate_gradients(  # type: ignore[override]
        self, state: Tree, action: Array, reward: Array, action_tp1: Array, state_tp1: Tree, terminal: Array
    ) -> float:
        """Adds the gradients of the squared error against the Sarsa target, and returns that error."""
        step = self._transitions(state_tp1, action_tp1, reward, state_tp1, terminal)
        returns = bootstrap(step.returns, step.discounts, chosen(self.get_target_output(state_tp1), step.actions))
        return self._accumulate_transitions(state, action, returns, state, np.ones(len(returns), bool))


class AsyncTargetCNNNstep(AsyncQModel):
    """This asynchronous Q-network learns from n-step returns."""

    def accumulate_gradients(self, states: Tree, actions: Array, rewards: Array) -> float:
        """Keeps the gradients of the summed squared error, and returns that error. `rewards` are finished returns."""
        self._require_no_gradients()
        return self._accumulate_transitions(states, actions, rewards, states, np.ones(np.shape(rewards), bool))


class AsyncA3CCNN(AsyncModel, PolicyModel):
    """This asynchronous network outputs a policy and a state's value, for A3C."""

    _defaults = ActorCriticSettings().replace(**ASYNCHRONOUS)
    kind = "a3c"

    def get_policy_output(self, state: Tree) -> np.ndarray:
        """Returns the policy's probabilities, with the shape (batch, actions)."""
        return scipy.special.softmax(
            policy.outputs_of(self.module, self.train_state.variables, self._input(state))[0], -1
        )

    def get_value_output(self, state: Tree) -> np.ndarray:
        """Returns each state's value, with the shape (batch, 1)."""
        return self.in_points(policy.outputs_of(self.module, self.train_state.variables, self._input(state))[1])[
            :, None
        ]

    def accumulate_gradients(self, states: Tree, actions: Array, rewards: Array) -> tuple[float, float]:
        """Keeps the gradients, and returns the policy's loss and the value's. `rewards` are finished returns."""
        self._require_no_gradients()
        states = self._input(states)
        figures = self._accumulate(policy_gradients, states, self._columns(states, actions, rewards))
        return figures["policy_loss"], figures["value_loss"]
