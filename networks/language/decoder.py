"""The layers of the Llama and Qwen3 layouts, with a low-rank adapter on each matrix (LoRA; Hu and others, 2021).

Tokens come as one flat list, so no product is spent on padding. Only attention needs to know what precedes what.
"""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from jaxcade.networks.types import Array, Key, Tree

_LAYOUTS = "llama", "qwen3"
_ADAPTER_GAIN = 2.0
"""This is LoRA's alpha over its rank."""


@dataclass(frozen=True)
class Layout:
    """A layout holds a model's sizes, and how it differs from the plainest Llama."""

    layers: int
    width: int
    inner_width: int
    heads: int
    shared_heads: int
    """Keys and values have this many heads, each of which serves several heads of queries."""
    head_width: int
    vocabulary: int
    context: int
    epsilon: float
    frequencies: tuple[float, ...]
    """Each pair of a head's numbers turns by one of these angles from one position to the next."""
    normalizes_heads: bool
    is_tied: bool
    end_tokens: tuple[int, ...]

    @classmethod
    def of(cls, config: dict[str, Any]) -> Self:
        """Reads a model's `config.json`, and refuses what these layers would compute wrongly."""
        if (kind := config.get("model_type")) not in _LAYOUTS:
            raise ValueError(f"its layout is {kind}, and only {' and '.join(_LAYOUTS)} are known")
        unknown = [
            name
            for name in ("attention_bias", "mlp_bias", "use_sliding_window", "quantization_config")
            if config.get(name)
        ]
        if unknown := unknown + ["hidden_act"] * (config.get("hidden_act", "silu") != "silu"):
            raise ValueError(f"its layout has {unknown[0]} = {config[unknown[0]]}, which is not supported")
        width, heads, ends = int(config["hidden_size"]), int(config["num_attention_heads"]), config.get("eos_token_id")
        head_width = int(config.get("head_dim") or width // heads)
        return cls(
            layers=int(config["num_hidden_layers"]),
            width=width,
            inner_width=int(config["intermediate_size"]),
            heads=heads,
            shared_heads=int(config.get("num_key_value_heads") or heads),
            head_width=head_width,
            vocabulary=int(config["vocab_size"]),
            context=int(config["max_position_embeddings"]),
            epsilon=float(config.get("rms_norm_eps", 1e-6)),
            frequencies=_frequencies(config, head_width),
            normalizes_heads=kind == "qwen3",
            is_tied=bool(config.get("tie_word_embeddings")),
            end_tokens=tuple(map(int, np.ravel([] if ends is None else ends))),
        )

    @property
    def block_shapes(self) -> dict[str, tuple[int, ...]]:
        """Returns the shape of each array of one layer, by its name in a model's files. Matrices are (in, out)."""
        width, inner = self.width, self.inner_width
        queries, keys = self.heads * self.head_width, self.shared_heads * self.head_width
        norms = ("self_attn.q_norm", "self_attn.k_norm") * self.normalizes_heads
        return dict.fromkeys(norms, (self.head_width,)) | {
            "input_layernorm": (width,),
            "self_attn.q_proj": (width, queries),
            "self_attn.k_proj": (width, keys),
            "self_attn.v_proj": (width, keys),
            "self_attn.o_proj": (queries, width),
            "post_attention_layernorm": (width,),
            "mlp.gate_proj": (width, inner),
            "mlp.up_proj": (width, inner),
            "mlp.down_proj": (inner, width),
        }

    @property
    def parameters(self) -> int:
        of_layers = self.layers * sum(map(math.prod, self.block_shapes.values()))
        return of_layers + self.width * (1 + self.vocabulary * (2 - self.is_tied))

    def turns(self, positions: np.ndarray) -> np.ndarray:
        """Returns the cosines and the sines by which the heads turn at some positions, as (2, tokens, 1, pairs)."""
        angles = positions[:, None, None] * np.array(self.frequencies)
        return np.array([np.cos(angles), np.sin(angles)], np.float32)

    def blank_adapters(self, key: Key, rank: int) -> Tree:
        """Returns adapters for all layers, stacked. Their second factors are zero, so they change nothing yet."""
        matrices = {name.rpartition(".")[2]: shape for name, shape in self.block_shapes.items() if len(shape) == 2}
        return {
            name: {
                "down": jax.random.uniform(own, (self.layers, inputs, rank), minval=-1) / math.sqrt(inputs),
                "up": jnp.zeros((self.layers, rank, outputs)),
            }
            for own, (name, (inputs, outputs)) in zip(
                jax.random.split(key, len(matrices)), matrices.items(), strict=True
            )
        }


def _frequencies(config: dict[str, Any], head_width: int) -> tuple[float, ...]:
    rope = {"rope_theta": config.get("rope_theta", 1e4)} | (
        config.get("rope_parameters") or config.get("rope_scaling") or {}
    )
    frequencies = float(rope["rope_theta"]) ** -np.linspace(0, 1, head_width // 2, endpoint=False)
    if (kind := rope.get("rope_type", rope.get("type", "default"))) == "llama3":  # it stretches the slow ones
        turns = frequencies * rope["original_max_position_embeddings"] / (2 * np.pi)
        kept = np.interp(turns, (rope["low_freq_factor"], rope["high_freq_factor"]), (0, 1))
        frequencies *= kept + (1 - kept) / rope["factor"]
    elif kind != "default":
        raise ValueError(f"its layout scales positions by the rule {kind}, which is not supported")
    return tuple(frequencies.tolist())


class Block(nn.Module):
    """A block is one layer. Its frozen arrays are the collection `base`, and its adapters are the `params`."""

    layout: Layout

    def before_attention(self, x: jax.Array, turns: Array) -> tuple[jax.Array, jax.Array]:
        """Returns each token's queries, (tokens, heads, width), and its keys and values, (tokens, 2, heads, width)."""
        x, shape = self._normed("input_layernorm", x), (len(x), -1, self.layout.head_width)
        queries, keys, values = (self._dense(f"{each}_proj", x).reshape(shape) for each in "qkv")
        if self.layout.normalizes_heads:
            queries, keys = self._normed("q_norm", queries), self._normed("k_norm", keys)
        return _turned(queries, turns), jnp.stack([_turned(keys, turns), values], 1)

    def after_attention(self, x: jax.Array, attended: jax.Array) -> jax.Array:
        x += self._dense("o_proj", attended)
        normed = self._normed("post_attention_layernorm", x)
        return x + self._dense("down_proj", nn.silu(self._dense("gate_proj", normed)) * self._dense("up_proj", normed))

    def _dense(self, name: str, x: jax.Array) -> jax.Array:
        adapter: Tree = self.get_variable("params", name)
        return product(x, self.get_variable("base", name)) + _ADAPTER_GAIN * (x @ adapter["down"]) @ adapter["up"]

    def _normed(self, name: str, x: jax.Array) -> jax.Array:
        return rms_norm(x, self.layout.epsilon) * self.get_variable("base", name)


class Paths(NamedTuple):
    """Paths say what each token attends to. A path is a few tokens in a row, with all that precedes them."""

    askers: Array
    """These are the rows of each path's queries, as (paths, tokens)."""
    seen: Array
    """These are the rows of each path's keys and values, position by position, as (paths, positions)."""
    positions: Array
    """This is the position of each of the `askers`."""
    places: Array
    """This says where each token is among the flattened `askers`."""


def attention(queries: jax.Array, keys_and_values: jax.Array, paths: Paths) -> jax.Array:
    """Returns (tokens, heads * width), by causal attention along each token's own path."""
    keys, values = jnp.unstack(rows_of(keys_and_values, paths.seen), axis=2)
    shared_heads, width = keys.shape[2:]
    queries = rows_of(queries, paths.askers).reshape(*paths.askers.shape, shared_heads, -1, width) / math.sqrt(width)
    is_visible = jnp.arange(keys.shape[1]) <= paths.positions[:, None, :, None, None]
    weights = jax.nn.softmax(jnp.where(is_visible, jnp.einsum("ptgqd,psgd->pgtqs", queries, keys), -1e30))
    return rows_of(jnp.einsum("pgtqs,psgd->ptgqd", weights, values).reshape(paths.askers.size, -1), paths.places)


def rows_of(table: jax.Array, rows: Array) -> jax.Array:
    """Gathers rows as flat vectors and with no check of bounds, which makes the gradient far quicker on a CPU."""
    return table.reshape(len(table), -1).at[rows].get(mode="promise_in_bounds").reshape(*rows.shape, *table.shape[1:])


def rms_norm(x: jax.Array, epsilon: float) -> jax.Array:
    return x * jax.lax.rsqrt((x**2).mean(-1, keepdims=True) + epsilon)


def product(x: jax.Array, frozen: Array) -> jax.Array:
    """Multiplies in the type of the frozen matrix, and sums in float32."""
    return jnp.matmul(x.astype(frozen.dtype), frozen, preferred_element_type=jnp.float32)


def _turned(x: jax.Array, turns: Array) -> jax.Array:
    """Applies rotary positions, which pair each number in a head's first half with one in its second."""
    (first, second), (cosines, sines) = jnp.split(x, 2, -1), turns
    return jnp.concatenate([first * cosines - second * sines, second * cosines + first * sines], -1)
