"""`Model`: a network that owns its weights and its optimiser, and keeps them in files."""

import copy
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, ClassVar, Self

import jax
import numpy as np
from flax import serialization
from flax.traverse_util import flatten_dict

from jaxcade.networks.algorithms.descent import TrainState, is_finite, snapshot
from jaxcade.networks.blueprint import Blueprint, map_shapes
from jaxcade.networks.calibration import measure_inputs
from jaxcade.networks.files import legacy_file, legacy_layout, stored, weights_file
from jaxcade.networks.files.stored import File
from jaxcade.networks.settings import EARLY, LATE, NetworkSettings

Shapes = Sequence[Any] | dict[str, Sequence[Any]]
Tree = Any

EARLY_FRAME = (86, 80)
_SAVED_ATTRIBUTES = ("discount", "updates", "target_copies", "needs_calibration")


class Model:
    """A subclass says what its outputs are for."""

    _defaults: ClassVar[NetworkSettings]
    _algorithm_class: ClassVar[Any]
    _has_target: Any = False
    _state: TrainState

    def _build(
        self, shapes: Shapes, num_actions: int, settings: Any, stride: Any, untied_bias: bool, seed: int | None
    ) -> None:
        shape = map_shapes(lambda sizes: tuple(map(int, sizes[1:])), shapes)
        settings = self._own(settings)
        strides: Any = tuple(map(int, stride or (1, 1)))
        self._blueprint = Blueprint(shape, int(num_actions), settings, strides, bool(untied_bias))
        self.discount = settings.discount
        self.updates = 0
        self.target_copies = 0
        self.environment: dict[str, Any] | None = None
        """A description of what these weights play, which is saved with them."""
        self.was_loaded = False
        self.needs_calibration = settings.input_scaling == "centred"
        self.restart_from(self._blueprint.initial_variables(np.random.randint(2**31) if seed is None else seed))

    @classmethod
    def _of_shape(cls, shapes: Shapes, num_actions: int, **options: Any) -> Self:
        """The constructor, without the arguments that only some subclasses have."""
        return cls(shapes, num_actions, **options)  # type: ignore[call-arg]

    @classmethod
    def _own(cls, settings: NetworkSettings | None) -> NetworkSettings:
        return cls._defaults.part_of(settings or cls._defaults)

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
    def settings(self) -> Any:
        return self._blueprint.settings

    @property
    def module(self) -> Any:
        """The Flax module, which `get_variables` has the variables for."""
        return self._blueprint.network

    # Input

    def calibrate(self, frames: Tree) -> None:
        """Fits `centred` input scaling to a sample of single frames."""
        constants = {**self._state.constants, "inputs": jax.device_put(measure_inputs(frames))}
        self._state = self._state._replace(constants=constants)
        self.needs_calibration = False

    def _input(self, state: Tree) -> Tree:
        def convert(x: Any) -> np.ndarray:
            x = np.asarray(x)
            return x if x.dtype == np.uint8 else x.astype(np.float32, copy=False)

        state = map_shapes(convert, state)
        if map_shapes(lambda x: x.shape[1:], state) != self._blueprint.input_shape:
            raise ValueError(f"this network takes input of shape {self.inpShape}, not {map_shapes(np.shape, state)}")
        return state

    def _columns(self, states: Tree, actions: Any, *numbers: Any) -> tuple[np.ndarray, ...]:
        """A script's action indices and other figures, as flat arrays with an entry for each state."""
        size = len(jax.tree.leaves(states)[0])
        actions = np.reshape(actions, size)
        if not 0 <= actions.min() <= actions.max() < self.outputNum:
            raise ValueError(f"actions must be indices below {self.outputNum}, not {actions.tolist()}")
        return actions.astype(np.int32), *(np.reshape(each, size).astype(np.float32) for each in numbers)

    # Weights

    def get_variables(self) -> Tree:
        """A copy of all that acting needs, as Flax collections."""
        return snapshot(self._state.variables)

    def restart_from(self, variables: Tree) -> None:
        """Takes these weights, for the target too, and starts the optimiser afresh."""
        self._algorithm = self._algorithm_class(self.module, self.settings)
        self._state = self._algorithm.init(variables, with_target=self._has_target)

    @property
    def algorithm(self) -> Any:
        """The pure functions that `train_state` is for."""
        return self._algorithm

    @property
    def train_state(self) -> TrainState:
        return self._state

    def accept(self, state: TrainState) -> None:
        """Takes what those functions have made of `train_state`, unless its numbers have blown up."""
        if not is_finite(state.variables):
            raise FloatingPointError(
                "the weights turned NaN or infinite; the last good ones are kept. "
                "Lower learning_rate, or look for NaN in the environment's rewards and observations."
            )
        self.updates += (int(state.updates) - int(self._state.updates)) % 2**32
        self._state = state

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
            **{name: getattr(self, name) for name in _SAVED_ATTRIBUTES},
        }

    def set_state(self, state: dict[str, Any]) -> None:
        if jax.tree.map(np.shape, state["arrays"]) != jax.tree.map(np.shape, serialization.to_state_dict(self._state)):
            raise ValueError(
                "this state is from another network or optimiser; build the learner with the same settings"
            )
        self._state = snapshot(serialization.from_state_dict(self._state, state["arrays"]))
        vars(self).update({name: state[name] for name in _SAVED_ATTRIBUTES})

    # Files

    def save(self, file: File) -> None:
        """Writes the native format, whatever the file is called."""
        description = {
            "architecture": self._blueprint.to_json(),
            "needs_calibration": self.needs_calibration,
            "environment": self.environment,
        }
        weights_file.write(Path(os.fsdecode(file)), flatten_dict(self._stored_variables(), sep="/"), description)

    def _stored_variables(self) -> Tree:
        return self._state.variables

    def load(self, file: File, flip_kernels: bool = False) -> None:
        """Reads native weights, with their architecture, or a legacy pickle of this architecture.

        A legacy file trained without cuDNN needs `flip_kernels`; nothing in it says so.
        """
        path = stored.existing(file)
        if not weights_file.is_native(path):
            self._load_legacy(path, legacy_file.read(path), flip_kernels)
            return
        blueprint, variables, description = stored.read_native(path, self.settings, flip_kernels)
        if blueprint.num_actions != self.outputNum:
            raise ValueError(f"{path} holds weights for {blueprint.num_actions} actions, not {self.outputNum}")
        if blueprint.input_shape != self._blueprint.input_shape:
            raise ValueError(
                f"{path} holds weights for input of shape {blueprint.input_shape}, not {self._blueprint.input_shape}"
            )
        self._adopt(blueprint, variables, description)

    @classmethod
    def from_file(
        cls, file: File, *, settings: NetworkSettings | None = None, flip_kernels: bool = False, **options: Any
    ) -> Self:
        """The network in a file. The file decides the architecture, and `settings` how it learns on."""
        path, options = stored.existing(file), options | {"seed": 0}
        if weights_file.is_native(path):
            blueprint, variables, description = stored.read_native(path, cls._own(settings), flip_kernels)
            shape = map_shapes(lambda shape: (None, *shape), blueprint.input_shape)
            options |= {"stride": blueprint.strides, "untie_biases": blueprint.untied_bias}
            model = cls._of_shape(shape, blueprint.num_actions, settings=blueprint.settings, **options)
            model._adopt(blueprint, variables, description)
            return model
        arrays = legacy_file.read(path)
        with stored.naming(path):
            shape, num_actions, untied = legacy_layout.infer_network(arrays)
            stored.check_outputs(stored.legacy_outputs(arrays), cls._defaults)
        era = EARLY if shape[2:] == EARLY_FRAME else LATE
        settings = cls._own(settings or (era if cls._defaults is LATE else None))
        settings = settings.replace(**settings.part_of(era).architecture())
        model = cls._of_shape(shape, num_actions, untie_biases=untied, settings=settings, **options)
        model._load_legacy(path, arrays, flip_kernels)
        return model

    def _adopt(self, blueprint: Blueprint, variables: Tree, description: dict[str, Any]) -> None:
        self._blueprint, self.was_loaded = blueprint, True
        self.environment = description.get("environment")
        self.needs_calibration = bool(description.get("needs_calibration"))
        self.restart_from(variables)

    def _load_legacy(self, path: Path, arrays: list[np.ndarray], flip_kernels: bool) -> None:
        with stored.naming(path):
            params = legacy_layout.from_list(arrays, self._state.params, flip_kernels)
        self.environment, self.was_loaded = None, True
        self.restart_from(self._state.variables_with(params))
