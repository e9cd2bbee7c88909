"""What every network begins with: input scaling, a body, a dense layer and any torso."""

import functools
import inspect
from collections.abc import Callable
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp

from jaxcade.masks import FORBIDDEN, mask_of
from jaxcade.networks.kernels import matmul
from jaxcade.networks.kernels.library import has_kernels
from jaxcade.networks.layers.backend import on_cpu
from jaxcade.networks.layers.bodies import BODIES, DENSE_LAYERS, FIRST_STRIDES, flatten, places_of
from jaxcade.networks.layers.convolution import Conv
from jaxcade.networks.layers.memory import Cell, Memory
from jaxcade.networks.layers.precision import convolution_dtype, products_in
from jaxcade.networks.layers.scaling import Scaling
from jaxcade.networks.layers.symbols import symbols
from jaxcade.networks.layers.text import TextEncoder, steered
from jaxcade.networks.layers.tiles import TILE, Tiles, can_tile, tiles_of
from jaxcade.networks.types import Array, Part, Tree
from jaxcade.texts import numbers_in, texts_in

_init = nn.initializers
_INITIALIZERS: dict[str, dict[str, Any]] = {
    "legacy": {"kernel_init": _init.normal(0.01), "bias_init": _init.constant(0.1)},
    "glorot": {"kernel_init": _init.glorot_uniform(), "bias_init": _init.zeros},
    "lecun": {"kernel_init": _init.variance_scaling(1, "fan_in", "normal"), "bias_init": _init.zeros},
}
_LARGEST_MEAN_APART = 4
_WAVES_PER_RANGE = 1, 2, 4
_IN_TRAINING = {"train": True, "training": True, "deterministic": False, "use_running_average": False}
"""Flax modules are usually told their mode by these arguments, which have these values in training."""


class Seen(NamedTuple):
    features: jax.Array
    first_layer: dict[str, Any]
    """These options are for the first dense layer, which takes the features."""
    places: jax.Array | None = None
    """These are the features at each action's place on a board, as (B, actions, features), if actions have places."""


class Trunk(nn.Module):
    """A trunk is what every network begins with: input scaling, a body, dense layers and any torso.

    The fields are those of `NetworkSettings`. The names of the layers sort in the order of the layers.
    """

    num_actions: int
    network: Part = "legacy"
    hidden_units: int = 256
    layer_norm: bool = False
    input_scaling: str = "255"
    initializer: str = "legacy"
    precision: str = "float32"
    strides: tuple[int, int] = (4, 2)
    untied_bias: bool = False
    controls: Any = None
    """The controls describe an action that is a vector. `num_actions` then counts a policy's outputs."""
    memory: Memory | None = None

    is_on_host = False
    """This flag marks a network that runs Python between compiled programs of its own, and so cannot be compiled."""

    @nn.nowrap
    def apply(self, *arguments: Any, **options: Any) -> Any:
        with products_in(self.precision):
            return super().apply(*arguments, **options)

    @nn.compact
    def features(self, stacks: Tree) -> jax.Array:
        """Maps stacks of frames, (B, stack, *frame) or a dict of them, to (B, features)."""
        return self._features(stacks)

    @nn.compact
    def remembered(self, stacks: Tree, first: Array | None = None, cell: Cell = None) -> tuple[jax.Array, Cell]:
        """Returns the features that the outputs are made from, and the new cell. The arguments are as for `Memory`."""
        return self._remember(self._features(stacks), first, cell)

    @nn.compact
    def remember(self, features: jax.Array, first: Array | None, cell: Cell) -> tuple[jax.Array, Cell]:
        """Returns the same as `remembered`, from `features` that have been computed already."""
        return self._remember(features, first, cell)

    def unrolled(self, stacks: Tree, first: Array | None = None, cell: Cell = None) -> tuple[jax.Array, Array, Cell]:
        """Returns the outputs that actions are chosen by, each state's value if there is one, and the new cell."""
        return self(stacks, first, cell)

    def outputs(self, stacks: Tree, first: Array | None = None, cell: Cell = None) -> jax.Array:
        return self(stacks, first, cell)[0]

    def blank_cell(self, rows: int) -> Cell:
        return self.memory and self.memory.blank(rows)

    def after_acting(self, cell: Cell, actions: Array) -> Cell:
        """Returns the cell with the chosen actions in it, for a network that remembers its own."""
        return cell

    def as_replayed(self, stacks: Tree, cells: Cell) -> Tree:
        """Returns the input that gives played steps their outputs again, from their stacks and the cells after them."""
        return stacks

    def reference_params(self, params: Tree) -> Tree:
        """Returns the weights of the policy to stay near, when training starts from `params`."""
        return params

    def _remember(self, features: jax.Array, first: Array | None, cell: Cell) -> tuple[jax.Array, Cell]:
        return self.memory(features, first, cell) if self.memory else (features, None)

    def _features(self, stacks: Tree) -> jax.Array:
        return self._dense_layers(self._seen(stacks))

    def _seen(self, stacks: Tree) -> Seen:
        """Scales the stacks, and returns the body's features of them."""
        parts, structure = jax.tree.flatten(numbers_in(stacks))
        scalings = [self._scaling(index, x) for index, x in enumerate(parts)]
        read = {name: TextEncoder(name=f"text{at}")(x) for at, (name, x) in enumerate(texts_in(stacks).items())}
        if not isinstance(self.network, str):
            inputs = [_merge_stack(scaled(x)) for scaled, x in zip(scalings, parts, strict=True)]
            own = jax.tree.unflatten(structure, inputs)
            own = read[""] if "" in read else own | read if read else own
            takes = inspect.signature(self.network.__call__).parameters
            mode = {name: value == self.has_rng("dropout") for name, value in _IN_TRAINING.items() if name in takes}
            return Seen(flatten(self.network(own, **mode)), {})
        told = jnp.concatenate(list(read.values()), -1) if read else None
        of_parts = list(map(functools.partial(self._see, told=told), parts, scalings))
        features = jnp.concatenate([*of_parts, *read.values()], -1)
        if self.network == "board" and not self.controls:
            boards = (
                places_of(own, x.shape[2], x.shape[3], self.num_actions)
                for x, own in zip(parts, of_parts, strict=True)
                if x.ndim > 3
            )
            return Seen(features, {}, next(boards, None))
        is_board = (
            not (self.convolves or read) and len(parts) == 1 and parts[0].ndim > 3 and scalings[0].mean is not None
        )
        return Seen(features, {"dot_general": _board_product(*parts, *scalings)} if is_board else {})

    def _dense_layers(self, seen: Seen, prefix: str = "", at_least: int = 0) -> jax.Array:
        features, usual = seen.features, DENSE_LAYERS.get(self.network, 1) if isinstance(self.network, str) else 0
        for index in range(max(usual, at_least)):
            name = f"{prefix}dense{index}"
            features = self._dense(self.hidden_units, name, **{} if index else seen.first_layer)(features)
            if self.layer_norm:
                features = nn.LayerNorm(name=f"{name}_norm")(features)
            features = nn.relu(features)
        return features

    def _scaling(self, index: int, stacks: jax.Array) -> Scaling:
        if self.input_scaling in ("255", "none"):
            return Scaling(divisor=255 if self.input_scaling == "255" else 1)
        mean = self.variable("inputs", f"mean{index}", jnp.zeros, stacks.shape[2:]).value
        gain = self.variable("inputs", f"gain{index}", jnp.ones, stacks.shape[2:] if stacks.ndim == 3 else ()).value
        return Scaling(mean, gain)

    def _see(self, stacks: jax.Array, scaled: Scaling, told: jax.Array | None = None) -> jax.Array:
        """Returns the features of one part of an observation. Any features of a text, `told`, steer its filters."""
        if stacks.ndim == 3:
            return _with_waves(scaled(stacks)) if self.network == "fourier" else flatten(scaled(stacks))
        if self.network == "symbols":
            return symbols(_merge_stack(stacks), told)
        options = (self.strides, self.untied_bias) if self.network == "legacy" else ()
        stride = self.strides[0] if self.network == "legacy" else FIRST_STRIDES.get(self.network)
        dtype = convolution_dtype(self.precision)
        images: Any
        if (
            self.convolves
            and self.network != "board"
            and stacks.dtype == jnp.uint8
            and dtype == "float32"
            and has_kernels()
        ):
            images = scaled.frames(stacks)
        elif on_cpu() and stride == TILE and can_tile(stacks):
            images = Tiles(scaled(stacks, tiles_of).astype(dtype), stacks.shape[1])
        else:
            images = _merge_stack(scaled(stacks)).astype(dtype)
        conv: Any = functools.partial(Conv, **_INITIALIZERS[self.initializer])
        conv = conv if told is None else steered(conv, told)
        return BODIES[self.network](images, conv, *options).astype(jnp.float32)

    def _output(self, size: int, name: str) -> nn.Module:
        # Large first values would take many updates to forget, and the maximum would spread them.
        quiet = {"kernel_init": _init.variance_scaling(0.01, "fan_in", "normal")}
        return self._dense(size, name, **quiet if self.initializer == "lecun" else {})

    def _dense(self, size: int, name: str, **options: Any) -> nn.Module:
        options.setdefault("dot_general", matmul.dot_general if self.convolves else None)
        return self._layer(size, name=name, **_INITIALIZERS[self.initializer] | options)

    def _layer(self, size: int, **options: Any) -> nn.Module:
        return nn.Dense(size, **options)

    @property
    def writes(self) -> bool:
        """Returns whether an action is a text, which the network itself draws, token by token."""
        return bool(self.controls and self.controls.text)

    @property
    def convolves(self) -> bool:
        return isinstance(self.network, str) and self.network not in DENSE_LAYERS


def masked(outputs: jax.Array, stacks: Tree) -> jax.Array:
    """Returns (B, A) values or logits, with `FORBIDDEN` wherever the newest observation's mask forbids the action."""
    if (masks := mask_of(stacks)) is None:
        return outputs
    forbids = (masks[:, -1] == 0) & masks[:, -1].any(1, keepdims=True)  # the blank frame after an ending has no mask
    return jnp.where(jnp.pad(forbids, [(0, 0), (0, outputs.shape[1] - forbids.shape[1])]), FORBIDDEN, outputs)


def _board_product(stacks: jax.Array, scaled: Scaling) -> Callable:
    """Returns a matrix product for the first dense layer, which multiplies a board and its mean apart.

    Most of a board is empty, but no longer zero once it is centred.
    """
    # A mean that is large beside the range stays where it is, as the two products would cancel each other's digits.
    mean = jnp.asarray(scaled.mean)
    kept = jnp.where(jnp.abs(mean) * scaled.gain > _LARGEST_MEAN_APART, mean, 0)
    rest = scaled._replace(mean=mean - kept)(jnp.zeros_like(stacks[:1]))
    apart = [flatten(_merge_stack(x)) for x in (scaled._replace(mean=kept)(stacks), rest)]
    return functools.partial(matmul.dot_general, apart=apart)


def _with_waves(x: jax.Array) -> jax.Array:
    """Returns a stack of vectors with sines and cosines of its newest, by which a layer tells nearby places apart.

    The slowest wave spans a centred feature's range. A feature that stays at 0 adds only zeros.
    """
    angles = x[:, -1:] * jnp.array(_WAVES_PER_RANGE)[:, None] * (jnp.pi / 2)
    return flatten(jnp.concatenate([x, jnp.sin(angles), jnp.cos(angles) - 1], 1))


def _merge_stack(x: jax.Array) -> jax.Array:
    """Merges a stack's frames, oldest first: vectors into (B, stack * D), and images into (B, H, W, stack * C)."""
    if x.ndim == 3:
        return flatten(x)
    return jnp.moveaxis(x, 1, 3).reshape(len(x), *x.shape[2:4], -1)
