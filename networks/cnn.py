"""`CNN`: a Q-network that owns its weights, its optimiser and its target."""

import copy
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

import jax
import numpy as np
from flax import serialization
from flax.traverse_util import flatten_dict

from networks import legacy_file, legacy_layout, policy, weights_file
from networks.blueprint import Blueprint, map_shapes
from networks.q_learning import Batch, QLearning, QState, snapshot, without
from networks.q_network import QNetwork, measure_inputs
from networks.settings import EARLY, LATE, CNNSettings

File = str | bytes | os.PathLike
Tree = Any

_EARLY_FRAME = (86, 80)
_TRAIN_FORMS = {2: ("truth", "mask"), 4: ("actions", "rewards", "state_tp1s", "terminal")}


class CNN:
    """Values for each action, from stacks of frames.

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

    _state: QState

    def __init__(
        self,
        inpShape: Sequence[Any] | dict[str, Sequence[Any]],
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
        shape = map_shapes(lambda sizes: tuple(map(int, sizes[1:])), inpShape)
        if early is None:
            early = settings is None and isinstance(shape, tuple) and shape[1:] == _EARLY_FRAME
        settings = _own(settings or (EARLY if early else LATE))
        if clip is not None:
            settings = settings.replace(max_gradient_norm=clip)
        strides: Any = tuple(map(int, stride or (1, 1)))
        self._blueprint = Blueprint(shape, int(outputNum), settings, strides, bool(untie_biases or early))
        self.discount = settings.discount
        self.target_period = target_period
        self.suspended: tuple[str, ...] = ()
        """Settings that `update` takes as 0 for now."""
        self.updates = 0
        self.target_copies = 0
        self.environment: dict[str, Any] | None = None
        """A description of what these weights play, which is saved with them."""
        self.was_loaded = False
        self.needs_calibration = settings.input_scaling == "centred"
        self.restart_from(self._blueprint.initial_variables(np.random.randint(2**31) if seed is None else seed))

    @property
    def inpShape(self) -> Any:
        return map_shapes(lambda shape: (None, *shape), self._blueprint.input_shape)

    @property
    def frame_stack(self) -> int:
        return jax.tree.leaves(self._blueprint.input_shape)[0]

    @property
    def outputNum(self) -> int:
        return self._blueprint.num_actions

    @property
    def settings(self) -> CNNSettings:
        return self._blueprint.settings

    @property
    def module(self) -> QNetwork:
        """The Flax module, which `get_variables` has the variables for."""
        return self._blueprint.network

    # Acting

    def get_output(self, state: Tree, *, noise: int | None = None) -> np.ndarray:
        """(batch, actions) values. Noisy layers draw from the seed `noise`, and without one use their means."""
        return np.array(policy.action_values(self.module, self._state.variables, self._input(state), noise))

    def observe(
        self, stacks: Tree, observation: Tree, first: np.ndarray, *, noise: int | None = None
    ) -> tuple[np.ndarray, Tree]:
        """Pushes new frames onto `stacks`, blank where `first`. Returns the values and the new stacks."""
        values, stacks = policy.observe(self.module, self._state.variables, stacks, observation, first, noise)
        return np.asarray(values), stacks

    # Learning

    def train(self, states: Tree, *arguments: Any, **keywords: Any) -> Any:
        """One update, in either legacy form.

        `train(states, actions, rewards, state_tp1s, terminal)` returns the TD loss.
        `train(states, truth, mask)` returns `[loss, values]`, both from before the update.
        """
        names = _TRAIN_FORMS.get(len(arguments) + len(keywords), ())
        if not names or keywords.keys() != set(names[len(arguments) :]):
            raise TypeError("train takes (states, actions, rewards, state_tp1s, terminal) or (states, truth, mask)")
        arguments += tuple(keywords[name] for name in names[len(arguments) :])
        states = self._input(states)
        size = len(jax.tree.leaves(states)[0])
        if len(arguments) == 2:
            truth, mask = (np.array(x, np.float32).reshape(size, self.outputNum) for x in arguments)
            self._state, loss, values = self._algorithm.regress(self._state, states, truth, mask)
            self._count_update()
            return [float(loss), np.array(values)]
        actions, rewards, terminal = (np.reshape(arguments[index], size) for index in (0, 1, 3))
        if not 0 <= actions.min() <= actions.max() < self.outputNum:
            raise ValueError(f"actions must be indices below {self.outputNum}, not {actions.tolist()}")
        discounts = np.where(terminal, 0, self.discount).astype(np.float32)
        next_states = self._input(arguments[2])
        batch = Batch(states, actions.astype(np.int32), rewards.astype(np.float32), discounts, next_states)
        return float(self.update(batch))

    def update(self, batch: Batch) -> jax.Array:
        """Starts one update and returns at once. Reading the loss waits for it."""
        return self.weighted_update(batch, 1.0)[0]

    def weighted_update(self, batch: Batch, weights: Any) -> tuple[jax.Array, jax.Array]:
        """`update` with a weight for each row's loss. Also returns each row's error, which no weight enters."""
        self._state, loss, errors = without(self._algorithm, self.suspended).update(self._state, batch, weights)
        self._count_update()
        return loss, errors

    def calibrate(self, frames: Tree) -> None:
        """Fits `centred` input scaling to a sample of single frames."""
        constants = {**self._state.constants, "inputs": jax.device_put(measure_inputs(frames))}
        self._state = self._state._replace(constants=constants)
        self.needs_calibration = False

    def _count_update(self) -> None:
        self.updates += 1
        if self.target_period and self.updates % self.target_period == 0:
            self._state = self._state._replace(target=snapshot(self._state.acting))
            self.target_copies += 1

    def _input(self, state: Tree) -> Tree:
        def convert(x: Any) -> np.ndarray:
            x = np.asarray(x)
            return x if x.dtype == np.uint8 else x.astype(np.float32, copy=False)

        state = map_shapes(convert, state)
        if map_shapes(lambda x: x.shape[1:], state) != self._blueprint.input_shape:
            raise ValueError(f"this network takes input of shape {self.inpShape}, not {map_shapes(np.shape, state)}")
        return state

    # Weights

    def get_variables(self) -> Tree:
        """A copy of all that acting needs, as Flax collections."""
        return snapshot(self._state.variables)

    def restart_from(self, variables: Tree) -> None:
        """Takes these weights, for the target too, and starts the optimiser afresh."""
        self._algorithm = QLearning(self.module, self.settings)
        self._state = self._algorithm.init(variables, with_target=bool(self.target_period))

    def get_parameters(self) -> list[np.ndarray]:
        """Copies of each layer's weights and then its biases, laid out as in a legacy file."""
        return legacy_layout.to_list(self._state.acting)

    def set_parameters(self, new_parms: Sequence[Any]) -> None:
        """Replaces the weights. The target and the optimiser stay as they are."""
        params = legacy_layout.from_list(new_parms, like=self._state.params)
        average = None if self._state.average is None else snapshot(params)
        self._state = self._state._replace(params=snapshot(params), average=average)

    def copy(self) -> Self:
        twin = copy.copy(self)
        twin._state = snapshot(self._state)
        return twin

    def get_state(self) -> dict[str, Any]:
        return {
            "arrays": jax.tree.map(np.array, serialization.to_state_dict(self._state)),
            **{name: getattr(self, name) for name in _COUNTERS},
        }

    def set_state(self, state: dict[str, Any]) -> None:
        if jax.tree.map(np.shape, state["arrays"]) != jax.tree.map(np.shape, serialization.to_state_dict(self._state)):
            raise ValueError(
                "this state is from another network or optimiser; build the learner with the same settings"
            )
        self._state = snapshot(serialization.from_state_dict(self._state, state["arrays"]))
        vars(self).update({name: state[name] for name in _COUNTERS})

    # Files

    def save(self, file: File) -> None:
        """Writes the native format, whatever the file is called."""
        description = {
            "architecture": self._blueprint.to_json(),
            "needs_calibration": self.needs_calibration,
            "environment": self.environment,
        }
        weights_file.write(Path(os.fsdecode(file)), flatten_dict(self._state.variables, sep="/"), description)

    def load(self, file: File, flip_kernels: bool = False) -> None:
        """Reads native weights, with their architecture, or a legacy pickle of this architecture.

        A legacy file trained without cuDNN needs `flip_kernels`; nothing in it says so.
        """
        path = _existing(file)
        if not weights_file.is_native(path):
            self._load_legacy(path, legacy_file.read(path), flip_kernels)
            return
        blueprint, variables, description = _read_native(path, self.settings, flip_kernels)
        if blueprint.num_actions != self.outputNum:
            raise ValueError(f"{path} holds weights for {blueprint.num_actions} actions, not {self.outputNum}")
        if blueprint.input_shape != self._blueprint.input_shape:
            raise ValueError(
                f"{path} holds weights for input of shape {blueprint.input_shape}, not {self._blueprint.input_shape}"
            )
        self._adopt(blueprint, variables, description)

    @classmethod
    def from_file(
        cls,
        file: File,
        *,
        settings: CNNSettings | None = None,
        target_period: int = 0,
        flip_kernels: bool = False,
    ) -> Self:
        """The network in a file. The file decides the architecture, and `settings` how it learns on."""
        path = _existing(file)
        if weights_file.is_native(path):
            blueprint, variables, description = _read_native(path, _own(settings or LATE), flip_kernels)
            shape = map_shapes(lambda shape: (None, *shape), blueprint.input_shape)
            cnn = cls(shape, blueprint.num_actions, settings=blueprint.settings, target_period=target_period, seed=0)
            cnn._adopt(blueprint, variables, description)
            return cnn
        arrays = legacy_file.read(path)
        with _naming(path):
            shape, num_actions, untied = legacy_layout.infer_network(arrays)
        era = EARLY if shape[2:] == _EARLY_FRAME else LATE
        settings = _own(settings or era).replace(**era.architecture())
        cnn = cls(shape, num_actions, untie_biases=untied, settings=settings, target_period=target_period, seed=0)
        cnn._load_legacy(path, arrays, flip_kernels)
        return cnn

    def _adopt(self, blueprint: Blueprint, variables: Tree, description: dict[str, Any]) -> None:
        self._blueprint, self.was_loaded = blueprint, True
        self.environment = description.get("environment")
        self.needs_calibration = bool(description.get("needs_calibration"))
        self.restart_from(variables)

    def _load_legacy(self, path: Path, arrays: list[np.ndarray], flip_kernels: bool) -> None:
        with _naming(path):
            params = legacy_layout.from_list(arrays, self._state.params, flip_kernels)
        self.environment, self.was_loaded = None, True
        self.restart_from({**self._state.constants, "params": params})


_COUNTERS = ("discount", "updates", "target_copies", "needs_calibration")


def _own(settings: CNNSettings) -> CNNSettings:
    """Without the fields that a learner's subclass adds, which would keep equal networks from sharing code."""
    return CNNSettings(**{name: getattr(settings, name) for name in CNNSettings.declared()})


def _existing(file: File) -> Path:
    path = Path(os.path.expanduser(os.fsdecode(file)))
    if not path.is_file():
        raise FileNotFoundError(f"there is no weights file {path}")
    return path


def _read_native(path: Path, settings: CNNSettings, flip_kernels: bool) -> tuple[Blueprint, Tree, dict[str, Any]]:
    if flip_kernels:
        raise ValueError(f"flip_kernels is for legacy files, and {path} is a native one")
    arrays, description = weights_file.read(path)
    with _naming(path):
        blueprint = Blueprint.from_json(description.get("architecture"), settings)
        return blueprint, blueprint.checked_variables(arrays), description


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ValueError(f"cannot load {path}: {error}") from error
