"""All that is needed to build a network again, and its form in a weights file."""

import functools
from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import Any, Self

import flax.errors
import flax.linen as nn
import jax
import numpy as np
from flax.traverse_util import flatten_dict, unflatten_dict

from jaxcade.controls import Controls
from jaxcade.networks import units
from jaxcade.networks.layers.actor_critic import Actor, ActorCritic, VectorActorCritic
from jaxcade.networks.layers.memory import memory_for
from jaxcade.networks.layers.q_network import ImplicitQuantileNetwork, QNetwork, RecurrentQNetwork
from jaxcade.networks.layers.seats import Mixture, SeatActorCritic
from jaxcade.networks.layers.trunk import Trunk
from jaxcade.networks.losses.heads import HistogramHead, head_for
from jaxcade.networks.parts import is_users, name_of, resolve
from jaxcade.networks.settings import (
    HEAD_SIZES,
    NO_TORSO,
    PLAIN_HEAD,
    ActorCriticSettings,
    ActorSettings,
    CloningSettings,
    CNNSettings,
    MixtureSettings,
    NetworkSettings,
    SeatSettings,
)
from jaxcade.networks.types import Part, Saved, Tree

Shape = tuple[int, ...]
VALUES, POLICY, ACTOR = "values", "policy", "actor"
"""A network may output action values, a policy and a state's value, or a policy alone."""
_PARTS = "network", "torso", "head"
"""These settings may name a user's own parts, without which the weights cannot be played."""
_UNSAID = PLAIN_HEAD | NO_TORSO
"""A network without a torso, or one of PQN, leaves these settings out of its file, and they take these values."""


@dataclass(frozen=True)
class Blueprint:
    input_shape: Shape | dict[str, Shape]
    """The input's shape is (stack, *frame), without the batch axis."""
    num_actions: int
    settings: Any
    strides: tuple[int, int] = (4, 2)
    untied_bias: bool = False
    controls: Controls | None = None

    def __post_init__(self) -> None:
        shapes = self.input_shape.values() if isinstance(self.input_shape, dict) else [self.input_shape]
        if not all(2 <= len(shape) <= 4 and min(shape) >= 1 for shape in shapes):
            raise ValueError(f"a network's input is a stack of vectors or frames, not {self.input_shape}")
        if self.num_actions < 1:
            raise ValueError(f"a network needs at least one action, not {self.num_actions}")
        if self.controls and (self.controls.outputs != self.num_actions or outputs_for(self.settings) == VALUES):
            raise ValueError(f"this network cannot give {self.controls}")
        if self.controls and getattr(self.settings, "action_values", False):
            raise ValueError(f"action_values needs a list of actions, and not {self.controls}")
        if len(self.strides) != 2 or min(self.strides) < 1:
            raise ValueError(f"stride must be two positive numbers, not {self.strides}")

    @functools.cached_property
    def network(self) -> Trunk:
        if self.controls and self.controls.text:
            raise ValueError("only a language model can write an action that is a text; use ppo or grpo with --model")
        module = _module_for(self.settings, self.controls)
        named = {name: value for name, value in self.settings.values().items() if name in module.__dataclass_fields__}
        layers = {"network": _body(self.settings.network), "strides": self.strides, "untied_bias": self.untied_bias}
        head: Saved = {"head": _head(self.settings)} if issubclass(module, QNetwork) else {}
        return module(
            self.num_actions, controls=self.controls, memory=memory_for(self.settings), **named | layers | head
        )

    def initial_variables(self, seed: int) -> Tree:
        variables = _initialize(self.network, seed, self.example())
        try:
            if is_users(self.settings.network):
                jax.eval_shape(self.network.apply, variables, self.example())
        except (flax.errors.InvalidRngError, flax.errors.ModifyScopeVariableError) as error:
            raise ValueError(
                f"the network {name_of(self.settings.network)} always trains; give its __call__ a `train` argument, "
                "and pass `not train` to its BatchNorm and Dropout layers"
            ) from error
        return variables | self.blank_statistics()

    def blank_statistics(self) -> Tree:
        """Returns the collections of `units.py` that these settings ask for."""
        statistics = {units.REWARDS: units.blank_rewards()} if self.settings.scale_rewards else {}
        if self.settings.input_scaling == "running":
            if self.settings.network != "mlp" or not (vectors := units.vectors_in(self.example())):
                raise ValueError("input_scaling running is for the mlp network on vectors; use centred")
            statistics[units.VECTORS] = units.blank_vectors(vectors)
        return statistics

    def checked_variables(self, arrays: dict[str, np.ndarray]) -> Tree:
        """Returns a file's arrays as this network's variables, and raises ValueError if they do not fit it."""
        expected = flatten_dict(self._shapes() | self.blank_statistics(), sep="/")
        for name in sorted(expected.keys() | arrays.keys()):
            found, needed = (getattr(side.get(name), "shape", "missing") for side in (arrays, expected))
            if found != needed:
                raise ValueError(f"its arrays do not fit the network: {name} is {found}, not {needed}")
        return unflatten_dict({name: arrays[name].astype(expected[name].dtype) for name in expected}, sep="/")

    def _shapes(self) -> Tree:
        return jax.eval_shape(self.network.init, jax.random.key(0), self.example())

    def to_json(self) -> Saved:
        unsaid = () if self.settings.torso else NO_TORSO
        stored = {name: value for name, value in self.settings.architecture().items() if name not in unsaid}
        names = {part: name_of(stored[part]) for part in _PARTS if is_users(stored.get(part))}
        return {
            "outputs": outputs_for(self.settings),
            "input_shape": self.input_shape,
            "num_actions": self.num_actions,
            "strides": self.strides,
            "untied_bias": self.untied_bias,
            **stored | names,
            **({"head_probe": _probe(self.network.head)} if "head" in names else {}),
            **({"controls": asdict(self.controls)} if self.controls else {}),
        }

    @classmethod
    def from_json(cls, data: Tree, settings: Any) -> Self:
        """Builds a blueprint from the stored architecture, and takes the rest from `settings`.

        Any parts of a user's own must come from `settings` too.
        """
        try:
            stored = {name: (_UNSAID | data)[name] for name in settings.ARCHITECTURE}
            shape, (first, second) = data["input_shape"], map(int, data["strides"])
            sizes = map_shapes(lambda sizes: tuple(map(int, sizes)), shape), int(data["num_actions"])
            untied_bias = bool(data["untied_bias"])
            controls = Controls.from_json(data["controls"]) if "controls" in data else None
        except (KeyError, OverflowError, TypeError) as error:
            raise ValueError(f"its description of the network is damaged ({error!r})") from error
        if "members" in data and "members" not in stored:
            raise ValueError("it holds a mixture of policies, which can play and cannot be trained on")
        if unknown := [name for name in (*HEAD_SIZES, "noisy") if data.get(name) and name not in stored]:
            raise ValueError(f"it was trained with --{unknown[0]}, and only DQN and its kin take such weights")
        for part in _PARTS:
            needed, given = data.get(part), getattr(settings, part, None)
            if is_users(needed) and not is_users(given):
                raise ValueError(
                    f"it needs the {part} {needed}, and a weights file may not import code. "
                    f"If you trust that module, name it: --{part} {needed} (in Python, {part}=)"
                )
            stored |= {part: given} if is_users(needed) else {}
        if given and (not needed or not np.allclose(_probe(head_for(settings)), data.get("head_probe", np.nan), 1e-3)):
            raise ValueError(f"its head is {needed or 'a built-in one'}, and {name_of(given)} gives other values")
        return cls(*sizes, settings.replace(**stored), (first, second), untied_bias, controls)

    def example(self) -> Tree:
        return map_shapes(lambda shape: np.broadcast_to(np.uint8(0), (1, *shape)), self.input_shape)


def outputs_for(settings: NetworkSettings) -> str:
    if isinstance(settings, ActorSettings):
        return ACTOR
    return POLICY if isinstance(settings, ActorCriticSettings | CloningSettings) else VALUES


def _module_for(settings: Any, controls: Controls | None) -> type[Trunk]:
    if outputs_for(settings) == ACTOR:
        return Actor
    if isinstance(settings, SeatSettings):
        return Mixture if isinstance(settings, MixtureSettings) else SeatActorCritic
    if outputs_for(settings) == POLICY:
        return VectorActorCritic if controls or settings.separate_value else ActorCritic
    if isinstance(settings, CNNSettings):
        return ImplicitQuantileNetwork if settings.quantiles else QNetwork
    return RecurrentQNetwork


def _head(settings: Any) -> Part:
    """Returns the head that a network of action values needs, if any.

    A learner from rollouts brings its own loss, and needs a head only to read values from a histogram.
    """
    if isinstance(settings, CNNSettings):
        return head_for(settings)
    return HistogramHead((settings.bins,)) if settings.bins else None


def map_shapes(function: Callable, shapes: Tree) -> Tree:
    return {name: function(shapes[name]) for name in shapes} if isinstance(shapes, dict) else function(shapes)


# It runs once, and optimising its random numbers would take seconds.
@functools.partial(jax.jit, static_argnames="network", compiler_options={"xla_backend_optimization_level": 0})
def _initialize(network: Trunk, seed: int, example: Tree) -> Tree:
    return network.init(jax.random.key(seed), example)


@functools.cache
def _probe(head: Part) -> float:
    """Returns the head's value for some fixed outputs, which tells it from another head of the same shape."""
    outputs = np.sin(np.arange(1, 1 + np.prod(head.shape, dtype=int), dtype=np.float32))
    return head.values(outputs.reshape(1, 1, *head.shape)).item()


def _body(network: Part) -> Part:
    if is_users(network) and not isinstance(network := resolve(network, "network"), nn.Module):
        raise ValueError(f"the network {name_of(network)} is not a flax.linen.Module")
    return network
