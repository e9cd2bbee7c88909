"""All that is needed to build a network again, and its form in a weights file."""

import functools
import pkgutil
from dataclasses import dataclass
from typing import Any, Self

import flax.linen as nn
import jax
import numpy as np
from flax.traverse_util import flatten_dict, unflatten_dict

from jaxcade.networks.layers.actor_critic import ActorCritic
from jaxcade.networks.layers.q_network import QNetwork, RecurrentQNetwork
from jaxcade.networks.layers.trunk import Trunk
from jaxcade.networks.settings import PLAIN_HEAD, ActorCriticSettings, CloningSettings, NetworkSettings

Shape = tuple[int, ...]
VALUES, POLICY = "values", "policy"
"""What a network may output: action values, or a policy and a state's value."""


@dataclass(frozen=True)
class Blueprint:
    input_shape: Shape | dict[str, Shape]
    """(stack, *frame), without the batch."""
    num_actions: int
    settings: NetworkSettings
    strides: tuple[int, int] = (4, 2)
    untied_bias: bool = False

    def __post_init__(self) -> None:
        shapes = self.input_shape.values() if isinstance(self.input_shape, dict) else [self.input_shape]
        if not all(2 <= len(shape) <= 4 and min(shape) >= 1 for shape in shapes):
            raise ValueError(f"a network's input is a stack of vectors or frames, not {self.input_shape}")
        if self.num_actions < 1:
            raise ValueError(f"a network needs at least one action, not {self.num_actions}")
        if len(self.strides) != 2 or min(self.strides) < 1:
            raise ValueError(f"stride must be two positive numbers, not {self.strides}")

    @functools.cached_property
    def network(self) -> Any:
        values = RecurrentQNetwork if hasattr(self.settings, "lstm") else QNetwork
        module = ActorCritic if outputs_for(self.settings) == POLICY else values
        named = {name: value for name, value in self.settings.values().items() if name in module.__dataclass_fields__}
        layers = {"network": _body(self.settings.network), "strides": self.strides, "untied_bias": self.untied_bias}
        return module(self.num_actions, **named | layers)

    def initial_variables(self, seed: int) -> Any:
        return _initialize(self.network, seed, self._example())

    def checked_variables(self, arrays: dict[str, np.ndarray]) -> Any:
        """A file's arrays as this network's variables."""
        expected = flatten_dict(jax.eval_shape(self.network.init, jax.random.key(0), self._example()), sep="/")
        for name in sorted(expected.keys() | arrays.keys()):
            found, needed = (getattr(side.get(name), "shape", "missing") for side in (arrays, expected))
            if found != needed:
                raise ValueError(f"its arrays do not fit the network: {name} is {found}, not {needed}")
        return unflatten_dict({name: arrays[name].astype(expected[name].dtype) for name in expected}, sep="/")

    def to_json(self) -> dict[str, Any]:
        return {
            "outputs": outputs_for(self.settings),
            "input_shape": self.input_shape,
            "num_actions": self.num_actions,
            "strides": self.strides,
            "untied_bias": self.untied_bias,
            **self.settings.architecture(),
            "network": _name(self.settings.network),
        } | ({"offline": True} if isinstance(self.settings, CloningSettings) else {})

    @classmethod
    def from_json(cls, data: Any, settings: NetworkSettings) -> Self:
        """The stored architecture, with the rest from `settings`, which must bring a user's module itself."""
        try:
            stored = {name: (PLAIN_HEAD | {"lstm": False} | data)[name] for name in settings.ARCHITECTURE}
            shape, (first, second) = data["input_shape"], map(int, data["strides"])
            sizes = map_shapes(lambda sizes: tuple(map(int, sizes)), shape), int(data["num_actions"])
            untied_bias = bool(data["untied_bias"])
        except (KeyError, OverflowError, TypeError) as error:
            raise ValueError(f"its description of the network is damaged ({error!r})") from error
        if data.get("lstm") and "lstm" not in stored:
            raise ValueError("it has an LSTM; PolicyTester and the learner that trained it take such weights")
        if _is_users(stored["network"]):
            if not _is_users(settings.network):
                raise ValueError(
                    f"it needs the Flax module {stored['network']}, and a weights file may not import code. "
                    f"If you trust that module, name it: --network {stored['network']}"
                )
            stored["network"] = settings.network
        return cls(*sizes, settings.replace(**stored), (first, second), untied_bias)

    def _example(self) -> Any:
        return map_shapes(lambda shape: np.broadcast_to(np.uint8(0), (1, *shape)), self.input_shape)


def outputs_for(settings: NetworkSettings) -> str:
    return POLICY if isinstance(settings, ActorCriticSettings | CloningSettings) else VALUES


def map_shapes(function: Any, shapes: Any) -> Any:
    return {name: function(shapes[name]) for name in shapes} if isinstance(shapes, dict) else function(shapes)


# It runs once, and optimising its random numbers would take seconds.
@functools.partial(jax.jit, static_argnames="network", compiler_options={"xla_backend_optimization_level": 0})
def _initialize(network: Trunk, seed: int, example: Any) -> Any:
    return network.init(jax.random.key(seed), example)


def _is_users(network: Any) -> bool:
    return not isinstance(network, str) or ":" in network


def _name(network: Any) -> str:
    if isinstance(network, str):
        return network
    named = network if isinstance(network, type) else type(network)
    return f"{named.__module__}:{named.__qualname__}"


def _body(network: Any) -> Any:
    if not _is_users(network):
        return network
    try:
        body = pkgutil.resolve_name(network) if isinstance(network, str) else network
        body = body() if isinstance(body, type) and issubclass(body, nn.Module) else body
    except (AttributeError, ImportError, TypeError) as error:
        raise ValueError(f"cannot build the network {_name(network)}: {error}") from error
    if not isinstance(body, nn.Module):
        raise ValueError(f"the network {_name(network)} is not a flax.linen.Module")
    return body
