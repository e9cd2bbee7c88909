"""`Model`: a network that owns its weights and its optimiser, and keeps them in files."""

import copy
import dataclasses
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, ClassVar, Self

import jax
import numpy as np
from flax import serialization
from flax.traverse_util import flatten_dict

from jaxcade.controls import Controls, in_words
from jaxcade.networks import units
from jaxcade.networks.blueprint import Blueprint, map_shapes
from jaxcade.networks.calibration import Calibration
from jaxcade.networks.files import legacy_file, legacy_layout, stored, weights_file
from jaxcade.networks.keys import following, key_of
from jaxcade.networks.layers.actor_critic import ADVANTAGES, VALUE, VALUE_UNITS
from jaxcade.networks.optimizer import Optimizer, TrainState, snapshot
from jaxcade.networks.parts import is_users
from jaxcade.networks.settings import EARLY, LATE, NetworkSettings
from jaxcade.networks.types import Array, File, Hyperparameters, Key, Saved, Tree

Shapes = Sequence[Any] | dict[str, Sequence[Any]]

EARLY_FRAME = (86, 80)
_UNSAVED = "auxiliary", ADVANTAGES
"""The weights that only training needs have names that begin with one of these, and are not saved."""
_HEADS = ("output", "policy", "value", "log_deviations")
NOT_FINITE = "Lower learning_rate, or look for NaN in the environment's rewards and observations."


@dataclasses.dataclass
class StateHolder:
    """A holder is the one place of a learner's settings and state. The learner's `cnn` keeps its network there."""

    settings: Any
    state: Any = None


class Model:
    """A model is a network that owns its weights and its optimiser. A subclass says what its outputs are for."""

    kind: ClassVar[str]
    """Weights files call this kind of model by this name."""
    holder: StateHolder | None = None
    """The holder is that of the learner whose network this model views. Without one the model keeps its own state."""
    _defaults: ClassVar[NetworkSettings]
    _blueprint_class = Blueprint
    _has_target = False
    _first_variables: Tree
    _train_state: Any = None

    def _build(
        self, shapes: Shapes, num_actions: Any, settings: Any, stride: Any, untied_bias: bool, seed: int | None
    ) -> None:
        shape = map_shapes(lambda sizes: tuple(map(int, sizes[1:])), shapes)
        settings = self._own(settings)
        strides: Any = tuple(map(int, stride or (1, 1)))
        self._blueprint = self._blueprint_class(
            shape, settings=settings, strides=strides, untied_bias=bool(untied_bias), **_giving(num_actions)
        )
        self._discount = settings.discount
        self.environment: dict[str, Any] | None = None
        """This describes the environment that these weights play, and is saved with them."""
        self.has_values = True
        """This says whether any values that the network gives have been trained as such."""
        self.was_loaded = False
        self.needs_calibration = settings.centres_input
        seed = np.random.randint(2**31) if seed is None else seed
        self.key = key_of(seed)
        """Noise, dropout, shifts and compiled code draw from this random key next."""
        self.restart_from(vars(self).pop("_first_variables", None) or self._blueprint.initial_variables(seed))

    @classmethod
    def of_shape(cls, shapes: Shapes, num_actions: Any, *more: Any, variables: Tree = None, **options: Any) -> Self:
        """Builds a model as the constructor does, without the arguments that only some subclasses have, which they add.

        Given `variables`, it draws none, and so saves a second of compiling.
        """
        model = cls.__new__(cls)
        model._first_variables = variables
        model.__init__(shapes, num_actions, *more, **options)  # type: ignore[misc]
        return model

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
    def action_form(self) -> int | Controls:
        return self._blueprint.controls or self.outputNum

    @property
    def settings(self) -> Any:
        return self._blueprint.settings

    @property
    def module(self) -> Any:
        """Returns the Flax module, which `get_variables` has the variables for."""
        return self._blueprint.network

    @property
    def discount(self) -> float:
        return float(self._hyperparameters()["discount"]) if is_users(self._discount) else self._discount

    @discount.setter
    def discount(self, discount: float) -> None:
        if is_users(self._discount):
            raise ValueError("the discount follows a schedule; change that in the learner's settings")
        self._discount = float(discount)

    def configure(self, **changes: Any) -> None:
        """Changes how the model learns, and leaves the weights and the optimiser's state as they are."""
        blueprint = dataclasses.replace(self._blueprint, settings=self.settings.replace(**changes))
        optimizer = Optimizer(blueprint.network, blueprint.settings)
        fresh = jax.eval_shape(lambda: optimizer.init(self.train_state.variables, False))
        if jax.tree.map(np.shape, fresh) != jax.tree.map(np.shape, self.train_state._replace(target=None)):
            raise ValueError(f"{' and '.join(changes)} cannot be switched on or off once the optimiser is built")
        if "learning_rate" in changes and hasattr(self.settings.optimizer, "update"):
            raise ValueError("this optimizer has a learning rate of its own; give a function of the rate in its place")
        self.optimizer = optimizer
        self._blueprint, self._discount = blueprint, changes.get("discount", self._discount)

    def blank_cell(self, num_envs: int) -> Tree:
        """Returns the torso's part of a blank memory, or None if there is no torso."""
        return self.module.blank_cell(num_envs)

    def noise(self, greedy: bool) -> Key | None:
        """Returns a key for one step of play, if the network itself draws anything."""
        return self.next_key() if self.module.writes and not greedy else None

    def next_key(self) -> Key:
        key, self.key = self.key, following(self.key)
        return key

    def _hyperparameters(self) -> Hyperparameters:
        """Returns the present values of the settings that vary. Without a learner, schedules count updates."""
        if self.holder:
            return self.holder.settings.hyperparameters_at(self.holder.state.steps)
        return self.settings.hyperparameters_at(self.updates)

    # State

    @property
    def train_state(self) -> TrainState:
        """Returns the weights and the state of their optimiser."""
        return self.holder.state.network if self.holder else self._train_state

    @train_state.setter
    def train_state(self, state: TrainState) -> None:
        if self.holder:
            self.holder.state = self.holder.state.changed(network=state)
        else:
            self._train_state = state

    @property
    def needs_calibration(self) -> bool:
        """Returns whether centred input scaling has yet to see its warm-up."""
        return bool(np.asarray(self.holder.state.calibration.is_on)) if self.holder else self._needs_calibration

    @needs_calibration.setter
    def needs_calibration(self, needs: bool) -> None:
        self._needs_calibration = needs
        if self.holder:
            calibration = self.holder.state.calibration._replace(is_on=np.bool_(needs))
            self.holder.state = self.holder.state.changed(calibration=calibration)

    @property
    def updates(self) -> int:
        return 0 if self.train_state is None else int(np.asarray(self.train_state.updates))

    def view(self, holder: StateHolder | None) -> None:
        """Moves the network into a learner's state or, given None, has the model keep it by itself from now on."""
        state, needs_calibration = self.train_state._replace(updates=np.int32(self.updates)), self.needs_calibration
        self.holder, self._train_state = holder, None
        self.train_state, self.needs_calibration = state, needs_calibration

    # Input

    def calibrate(self, frames: Tree) -> None:
        """Fits centred input scaling to a sample of single frames."""
        blank, frames = Calibration.blank(map_shapes(lambda x: x[0], frames)), map_shapes(lambda x: x[None], frames)
        sample = units.Sample(np.ones(jax.tree.leaves(frames)[0].shape[:2], bool), units.vectors_in(frames))
        self.train_state = self.train_state._replace(
            constants=snapshot(blank.watch(self.train_state.constants, frames, 0)[1])
        )
        self.follow(sample)
        self.needs_calibration = False

    def follow(self, sample: units.Sample) -> None:
        """Takes a sample into the running statistics of rewards and inputs, if there are any."""
        self.train_state = self.train_state.following(sample, self.discount, self.frame_stack)

    def _input(self, state: Tree) -> Tree:
        if self.settings.torso:
            raise ValueError("this network has a torso, so a state alone is not enough; use a loop or jaxcade.load")

        def convert(x: Array) -> np.ndarray:
            x = np.asarray(x)
            return x if x.dtype == np.uint8 else x.astype(np.float32, copy=False)

        state = map_shapes(convert, state)
        if map_shapes(lambda x: x.shape[1:], state) != self._blueprint.input_shape:
            raise ValueError(f"this network takes input of shape {self.inpShape}, not {map_shapes(np.shape, state)}")
        return state

    def _columns(self, states: Tree, actions: Array, *numbers: Array) -> tuple[np.ndarray, ...]:
        """Returns a script's action indices and other figures, as flat arrays with an entry for each state."""
        size = len(jax.tree.leaves(states)[0])
        actions = np.reshape(actions, size)
        if not 0 <= actions.min() <= actions.max() < self.outputNum:
            raise ValueError(f"actions must be indices below {self.outputNum}, not {actions.tolist()}")
        return actions.astype(np.int32), *(np.reshape(each, size).astype(np.float32) for each in numbers)

    # Weights

    def get_variables(self) -> Tree:
        """Returns a copy of all that acting needs, as Flax collections."""
        return snapshot(self.train_state.variables)

    def restart_from(self, variables: Tree) -> None:
        """Takes these weights, for the target too, and starts the optimiser afresh."""
        self.optimizer = Optimizer(self.module, self.settings)
        """The optimiser holds the pure functions that train the network."""
        state = self.optimizer.init(variables, with_target=self._has_target)
        self.train_state = state._replace(updates=np.int32(self.updates))

    def renew_head(self, num_actions: int | Controls, seed: int) -> None:
        """Adapts the network to another game: the body stays, the outputs start afresh, centred input is refitted."""
        variables = self.get_variables()
        self._blueprint = dataclasses.replace(self._blueprint, **_giving(num_actions))
        fresh = self._blueprint.initial_variables(seed)
        body = {name: each for name, each in variables["params"].items() if name in fresh["params"].keys() - _HEADS}
        self.needs_calibration = self.settings.centres_input
        kept = {name: each for name, each in variables.items() if name != VALUE_UNITS}
        self.restart_from(fresh | kept | self._blueprint.blank_statistics() | {"params": fresh["params"] | body})

    def measure_rewards_afresh(self) -> None:
        """Starts the reward statistics blank. A policy that had none starts its value afresh, as that was in points."""
        variables = self.get_variables()
        if not self.settings.scale_rewards and VALUE in variables["params"]:
            variables["params"][VALUE] = jax.tree.map(np.zeros_like, variables["params"][VALUE])
            if VALUE_UNITS in variables:
                variables[VALUE_UNITS] = {"mean": np.float32(0), "deviation": np.float32(1)}
        self._blueprint = dataclasses.replace(self._blueprint, settings=self.settings.replace(scale_rewards=True))
        self.restart_from(variables | {units.REWARDS: units.blank_rewards()})

    def in_points(self, values: Array) -> np.ndarray:
        """Returns some of this network's values in the units of the environment's rewards."""
        return np.array(units.in_points(values, self.train_state.constants))

    def get_parameters(self) -> list[np.ndarray]:
        """Returns copies of each layer's weights and then its biases, laid out as in a legacy file."""
        return legacy_layout.to_list(self.train_state.acting)

    def set_parameters(self, new_parms: Sequence[Any]) -> None:
        """Replaces the weights. The target and the optimiser stay as they are."""
        params = legacy_layout.from_list(new_parms, like=self.train_state.params)
        average = None if self.train_state.average is None else snapshot(params)
        self.train_state = self.train_state._replace(params=snapshot(params), average=average)

    def copy(self) -> Self:
        twin = copy.copy(self)
        twin.view(None)
        twin.train_state = snapshot(twin.train_state)._replace(updates=np.int32(self.updates))
        return twin

    def get_state(self) -> Saved:
        return {
            "arrays": jax.tree.map(np.array, serialization.to_state_dict(self.train_state)),
            "key": np.array(self.key),
            "discount": self.discount,
            "needs_calibration": self.needs_calibration,
        }

    def set_state(self, state: Saved) -> None:
        if jax.tree.map(np.shape, state["arrays"]) != jax.tree.map(
            np.shape, serialization.to_state_dict(self.train_state)
        ):
            raise ValueError(
                "this state is from another network or optimiser; build the learner with the same settings. "
                "CHANGELOG.md has those of the earlier releases' presets"
            )
        restored = serialization.from_state_dict(self.train_state, state["arrays"])
        self.train_state = snapshot(restored)._replace(updates=np.int32(restored.updates))
        self.key, self.needs_calibration = state["key"], state["needs_calibration"]
        self._discount = self._discount if is_users(self._discount) else state["discount"]

    # Files

    def save(self, file: File) -> None:
        """Saves the weights in the native format, whatever the file is called."""
        description = {
            "architecture": self._blueprint.to_json() | {"kind": self.kind},
            "needs_calibration": self.needs_calibration,
            "has_values": self.has_values,
            "environment": self.environment,
        }
        weights_file.write(Path(os.fsdecode(file)), flatten_dict(self._stored_variables(), sep="/"), description)

    def _stored_variables(self) -> Tree:
        state = self.train_state
        return state.variables_with(
            {name: each for name, each in state.acting.items() if not name.startswith(_UNSAVED)}
        )

    def load(self, file: File, flip_kernels: bool = False) -> None:
        """Reads native weights, with their architecture, or a legacy pickle of this architecture.

        A legacy file trained without cuDNN needs `flip_kernels`; nothing in it says so.
        """
        path = stored.existing(file)
        if not weights_file.is_native(path):
            self._load_legacy(path, legacy_file.read(path), flip_kernels)
            return
        blueprint, variables, description = stored.read_native(path, self._blueprint_class, self.settings, flip_kernels)
        if (form := blueprint.controls or blueprint.num_actions) != self.action_form:
            raise ValueError(f"{path} holds weights for {in_words(form)}, not {self.action_form}")
        if blueprint.input_shape != self._blueprint.input_shape:
            raise ValueError(
                f"{path} holds weights for input of shape {blueprint.input_shape}, not {self._blueprint.input_shape}"
            )
        self._adopt(blueprint, variables, description)

    @classmethod
    def from_file(
        cls, file: File, *, settings: NetworkSettings | None = None, flip_kernels: bool = False, **options: Any
    ) -> Self:
        """Builds the network in a file. The file decides the architecture, and `settings` how it goes on learning."""
        path, options = stored.existing(file), {"seed": 0} | options
        if weights_file.is_native(path):
            blueprint, variables, description = stored.read_native(
                path, cls._blueprint_class, cls._own(settings), flip_kernels
            )
            shape = map_shapes(lambda shape: (None, *shape), blueprint.input_shape)
            options |= {"stride": blueprint.strides, "untie_biases": blueprint.untied_bias}
            actions = blueprint.controls or blueprint.num_actions
            model = cls.of_shape(shape, actions, variables=variables, settings=blueprint.settings, **options)
            model._adopt(blueprint, variables, description)
            return model
        arrays = legacy_file.read(path)
        with stored.naming(path):
            shape, num_actions, untied = legacy_layout.infer_network(arrays)
            stored.check_outputs(stored.legacy_outputs(arrays), cls._defaults)
        era = EARLY if shape[2:] == EARLY_FRAME else LATE
        settings = cls._own(settings or (era if cls._defaults is LATE else None))
        settings = settings.replace(**settings.part_of(era).architecture())
        model = cls.of_shape(shape, num_actions, untie_biases=untied, settings=settings, **options)
        model._load_legacy(path, arrays, flip_kernels)
        return model

    def _adopt(self, blueprint: Blueprint, variables: Tree, description: Saved) -> None:
        self._blueprint, self.was_loaded = blueprint, True
        self.environment = description.get("environment")
        self.needs_calibration = bool(description.get("needs_calibration"))
        self.has_values = bool(description.get("has_values", True))
        self.restart_from(variables)

    def _load_legacy(self, path: Path, arrays: list[np.ndarray], flip_kernels: bool) -> None:
        with stored.naming(path):
            params = legacy_layout.from_list(arrays, self.train_state.params, flip_kernels)
        self.environment, self.was_loaded = None, True
        self.restart_from(self.train_state.variables_with(params))


def _giving(actions: int | Controls) -> dict[str, Any]:
    controls = actions if isinstance(actions, Controls) else None
    return {"num_actions": controls.outputs if controls else int(actions), "controls": controls}  # type: ignore[arg-type]
