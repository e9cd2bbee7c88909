"""`CNN`: a Q-network, with its weights, its optimiser and its target."""

from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np

from jaxcade.networks import policy
from jaxcade.networks.losses.legacy import plain_q_step, regression_step
from jaxcade.networks.losses.returns import Batch
from jaxcade.networks.model import EARLY_FRAME, Model, Shapes
from jaxcade.networks.settings import EARLY, LATE, CNNSettings
from jaxcade.networks.types import Array, Key, Metrics, Numeric, Tree

_TRAIN_FORMS = {2: ("truth", "mask"), 4: ("actions", "rewards", "state_tp1s", "terminal")}


class QModel(Model):
    """A Q-model is a network that gives a value for each action, from stacks of frames."""

    _defaults = LATE
    kind = "q"

    def get_output(self, state: Tree, *, noise: int | Key | None = None) -> np.ndarray:
        """Returns (batch, actions) values. Noisy layers draw from the seed `noise`, and without one use their means."""
        return self.in_points(policy.outputs_of(self.module, self.train_state.variables, self._input(state), noise))

    def observe(
        self, stacks: Tree, observation: Tree, first: np.ndarray, *, noise: int | None = None
    ) -> tuple[np.ndarray, Tree]:
        """Pushes new frames onto `stacks`, blank where `first`. Returns the values and the new stacks.

        With a torso, both stacks are paired with its cell.
        """
        if self.settings.torso:
            variables = self.train_state.variables
            values, _, memory = policy.observe_with_cell(self.module, variables, stacks, observation, first, noise)
            return self.in_points(values), memory
        values, stacks = policy.observe(self.module, self.train_state.variables, stacks, observation, first, noise)
        return self.in_points(values), stacks

    def as_cnn(self) -> "CNN":
        """Returns an independent `CNN` with these weights."""
        stride, untied = self._blueprint.strides, self._blueprint.untied_bias
        cnn = CNN(self.inpShape, self.outputNum, None, stride, untied, settings=self.settings, seed=0)
        description = {"environment": self.environment, "needs_calibration": self.needs_calibration}
        cnn._adopt(self._blueprint, self.get_variables(), description)
        return cnn

    def _transitions(self, states: Tree, actions: Array, rewards: Array, next_states: Tree, terminal: Array) -> Batch:
        states = self._input(states)
        actions, rewards, terminal = self._columns(states, actions, rewards, terminal)
        discounts = np.where(terminal, 0, self.discount).astype(np.float32)
        return Batch(states, actions, rewards, discounts, self._input(next_states))


class CNN(QModel):
    """A `CNN` is a trainable Q-network, which gives a value for each action from stacks of frames.

    Args:
        inpShape: (None, stack, height, width). A frame may also be a vector or have a last axis of colours,
            and a dict of such shapes takes a dict of inputs.
        outputNum: The number of actions.
        clip: A cap on the gradient's global L2 norm.
        stride, untie_biases: For the legacy network's two convolutions. No `stride` means 1 and 1.
        early: Take the legacy library's first defaults, as 86x80 frames do unless told otherwise.
        settings: Any other network, loss or optimiser.
        target_period: Updates between copies to a target network. With 0 there is none.
        seed: For the first weights; drawn from NumPy's global generator if None.
    """

    def __init__(
        self,
        inpShape: Shapes,
        outputNum: int,
        clip: float | None = None,
        stride: Sequence[int] | None = (4, 2),
        untie_biases: bool = False,
        *,
        early: bool | None = None,
        settings: CNNSettings | None = None,
        target_period: int = 0,
        seed: int | None = None,
    ) -> None:
        if early is None:
            early = settings is None and not isinstance(inpShape, dict) and tuple(inpShape[2:]) == EARLY_FRAME
        settings = settings or (EARLY if early else LATE)
        if clip is not None:
            settings = settings.replace(max_gradient_norm=clip)
        self.target_period = target_period
        self.step: Callable = plain_q_step
        """This function makes an update from a batch. A learner puts its own here."""
        self._has_target = bool(target_period)
        self._build(inpShape, outputNum, settings, stride, untie_biases or early, seed)

    @property
    def target_copies(self) -> int:
        return self.target_period and self.updates // self.target_period

    def as_cnn(self) -> "CNN":
        return self.copy()

    def train(self, states: Tree, *arguments: Any, **keywords: Any) -> Any:
        """Makes one update, in either legacy form.

        `train(states, actions, rewards, state_tp1s, terminal)` returns the TD loss.
        `train(states, truth, mask)` returns `[loss, values]`, both from before the update.
        """
        names = _TRAIN_FORMS.get(len(arguments) + len(keywords), ())
        if not names or keywords.keys() != set(names[len(arguments) :]):
            raise TypeError("train takes (states, actions, rewards, state_tp1s, terminal) or (states, truth, mask)")
        arguments += tuple(keywords[name] for name in names[len(arguments) :])
        if len(arguments) == 4:
            return float(self.update(self._transitions(states, *arguments)))
        states = self._input(states)
        size = len(jax.tree.leaves(states)[0])
        truth, mask = (np.array(x, np.float32).reshape(size, self.outputNum) for x in arguments)
        metrics = self._update(regression_step, (states, truth, mask))
        return [float(metrics["loss"]), self.in_points(metrics["values"])]

    def update(self, batch: Batch, weights: Numeric = 1.0) -> Array:
        """Starts one update, with a weight for each row's loss, and returns at once. Reading the loss waits for it."""
        return self._update(self.step, batch.in_units(self.train_state.reward_unit), weights)["loss"]

    def _update(self, step: Callable, *inputs: Tree) -> Metrics:
        updates = np.int32(self.updates + 1)
        state, metrics = step(self.optimizer, self.train_state, *inputs, self.next_key(), self._hyperparameters())
        self.train_state = state._replace(updates=updates).with_target_every(self.target_period)
        return metrics
