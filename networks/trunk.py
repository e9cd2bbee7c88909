"""What every network begins with: input scaling, a body and a dense layer."""

import functools
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp

from networks.bodies import BODIES, DENSE_LAYERS, flatten
from networks.convolution import Conv

_init = nn.initializers
_INITIALIZERS: dict[str, dict[str, Any]] = {
    "legacy": {"kernel_init": _init.normal(0.01), "bias_init": _init.constant(0.1)},
    "glorot": {"kernel_init": _init.glorot_uniform(), "bias_init": _init.zeros},
    "lecun": {"kernel_init": _init.variance_scaling(1, "fan_in", "normal"), "bias_init": _init.zeros},
}
_MAX_CENTRED_VECTOR = 20.0
_WAVES_PER_RANGE = 1, 2, 4


class Trunk(nn.Module):
    """The fields are those of `NetworkSettings`. The names of the layers sort in the order of the layers."""

    num_actions: int
    network: Any = "legacy"
    hidden_units: int = 256
    layer_norm: bool = False
    input_scaling: str = "255"
    initializer: str = "legacy"
    precision: str = "float32"
    strides: tuple[int, int] = (4, 2)
    untied_bias: bool = False

    def _features(self, stacks: Any) -> jax.Array:
        """From stacks of frames, (B, stack, *frame) or a dict of them, to (B, features)."""
        stacks = jax.tree.map(lambda x: x.astype(jnp.float32), stacks)
        inputs = jax.tree.map(_with_waves if self.network == "fourier" else _merge_stack, self._scale(stacks))
        if isinstance(self.network, str):
            features = jnp.concatenate([self._see(x) for x in jax.tree.leaves(inputs)], -1)
            for index in range(DENSE_LAYERS.get(self.network, 1)):
                features = self._dense(self.hidden_units, f"dense{index}")(features)
                if self.layer_norm:
                    features = nn.LayerNorm(name=f"dense{index}_norm")(features)
                features = nn.relu(features)
        else:
            features = flatten(self.network(inputs))
        return features

    def _scale(self, stacks: Any) -> Any:
        if self.input_scaling != "centred":
            return jax.tree.map(lambda x: x / 255, stacks) if self.input_scaling == "255" else stacks
        leaves, structure = jax.tree.flatten(stacks)
        scaled = []
        for index, x in enumerate(leaves):
            is_vector = x.ndim == 3
            mean = self.variable("inputs", f"mean{index}", jnp.zeros, x.shape[2:])
            gain = self.variable("inputs", f"gain{index}", jnp.ones, x.shape[2:] if is_vector else ())
            x = (x - mean.value) * gain.value
            # A feature that hardly moved in the warm-up may later drown the others.
            scaled.append(x.clip(-_MAX_CENTRED_VECTOR, _MAX_CENTRED_VECTOR) if is_vector else x)
        return jax.tree.unflatten(structure, scaled)

    def _see(self, x: jax.Array) -> jax.Array:
        if x.ndim == 2:
            return x
        conv = functools.partial(Conv, **_INITIALIZERS[self.initializer])
        options = (self.strides, self.untied_bias) if self.network == "legacy" else ()
        return BODIES[self.network](x.astype(_body_dtype(self.precision)), conv, *options).astype(jnp.float32)

    def _output(self, size: int, name: str) -> nn.Module:
        # Large first values would take many updates to forget, and the maximum would spread them.
        quiet = {"kernel_init": _init.variance_scaling(0.01, "fan_in", "normal")}
        return self._dense(size, name, **quiet if self.initializer == "lecun" else {})

    def _dense(self, size: int, name: str, **options: Any) -> nn.Module:
        return self._layer(size, name=name, **_INITIALIZERS[self.initializer] | options)

    def _layer(self, size: int, **options: Any) -> nn.Module:
        return nn.Dense(size, **options)


def _body_dtype(precision: str) -> Any:
    """`auto` takes bfloat16 where there are matrix units for it: on a TPU, and on NVIDIA's GPUs since Ampere."""
    if precision != "auto":
        return precision
    device = jax.local_devices()[0]
    generation = str(getattr(device, "compute_capability", "")).partition(".")[0]
    return "bfloat16" if device.platform == "tpu" or (generation.isdecimal() and int(generation) >= 8) else "float32"


def _with_waves(x: jax.Array) -> jax.Array:
    """A stack of vectors, and sines and cosines of its newest, from which a dense layer can tell nearby places apart.

    The slowest wave spans a centred feature's range. A feature that stays at 0 adds only zeros.
    """
    if x.ndim != 3:
        return _merge_stack(x)
    angles = x[:, -1:] * jnp.array(_WAVES_PER_RANGE)[:, None] * (jnp.pi / 2)
    return flatten(jnp.concatenate([x, jnp.sin(angles), jnp.cos(angles) - 1], 1))


def _merge_stack(x: jax.Array) -> jax.Array:
    """(B, stack * D) from vectors, and (B, H, W, stack * C) from images, oldest first."""
    if x.ndim == 3:
        return flatten(x)
    return jnp.moveaxis(x, 1, 3).reshape(len(x), *x.shape[2:4], -1)
