"""Runs a language model over token sequences, and never computes the same beginning twice.

Python lays the tokens out and walks through the layers, so the sizes can follow the texts. All layers share the same
three compiled programs.
"""

import functools
import operator
from collections.abc import Callable, Sequence

import jax
import jax.numpy as jnp
import numpy as np

from jaxcade.memory_limit import device_memory
from jaxcade.networks.language.base_model import BaseModel
from jaxcade.networks.language.decoder import Block, Layout, attention, rms_norm
from jaxcade.networks.language.prefixes import Growth, PrefixTree, padded
from jaxcade.networks.types import Array, Tree

_LEAST_CACHED_TOKENS = 4096
_ACTIVATIONS_SHARE = 0.2
"""If the activations that gradients need would take more of the memory than this, each layer is computed again."""

Sequences = Sequence[Sequence[int]]


class Reader:
    """A reader gives the model's last hidden state after each of some sequences.

    It caches the keys and values of all that it has read until the adapters change, so a game pays only for its newest
    turn, and games that begin alike share their prompt. The cache changes no result but for rounding.
    """

    def __init__(self, base: BaseModel) -> None:
        self.base, self.tokens_computed = base, 0
        self._adapters: list[jax.Array] = []
        self._tree, self._cache = PrefixTree(), list[jax.Array]()
        """The cache has the keys and values of each layer, and then the hidden states, with a row for each node."""

    def __call__(self, adapters: Tree, sequences: Sequences) -> jax.Array:
        """Returns a row for each sequence, and then some rows of padding."""
        with jax.disable_jit(False):
            is_training = any(isinstance(each, jax.core.Tracer) for each in jax.tree.leaves(adapters))
            hidden, ends = (self._afresh if is_training else self._cached)(adapters, sequences)
            return _rows(hidden, np.resize(np.array(ends, np.int32), padded(len(ends))))

    def _afresh(self, adapters: Tree, sequences: Sequences) -> tuple[jax.Array, list[int]]:
        ends, growth = PrefixTree().add(sequences)
        assert growth
        saves_memory = _activation_bytes(self.base.layout, growth) > _ACTIVATIONS_SHARE * device_memory()
        return self._pass(_by_layer(adapters), growth, lambda _, new: new, saves_memory), ends

    def _cached(self, adapters: Tree, sequences: Sequences) -> tuple[jax.Array, list[int]]:
        arrays = jax.tree.leaves(adapters)
        if not (self._adapters and all(map(operator.is_, arrays, self._adapters))):
            self._tree, self._layers = PrefixTree(), _by_layer(adapters)
        self._adapters, start = [], len(self._tree)  # so that the cache is dropped if this pass is interrupted
        ends, growth = self._tree.add(sequences)
        if growth and start + len(growth.tokens) > (len(self._cache[0]) if self._cache else 0):
            self._tree, start = PrefixTree(), 0
            ends, growth = self._tree.add(sequences)
            assert growth
            self._make_room(2 * len(growth.tokens))
        if growth:

            def remember(index: int, new: jax.Array) -> jax.Array:
                self._cache[index] = _written(self._cache[index], new, start)
                return self._cache[index]

            try:
                remember(-1, self._pass(self._layers, growth, remember))
            except BaseException:
                self._cache = []
                raise
        self._adapters = arrays
        return self._cache[-1], ends

    def _make_room(self, tokens: int) -> None:
        if not self._cache or len(self._cache[0]) < tokens:
            layout, rows = self.base.layout, max(1 << (tokens - 1).bit_length(), _LEAST_CACHED_TOKENS)
            shapes = [(2, layout.shared_heads, layout.head_width)] * layout.layers + [(layout.width,)]
            self._cache = [jnp.zeros((rows, *shape)) for shape in shapes]

    def _pass(self, adapters: list[Tree], growth: Growth, remember: Callable, saves_memory: bool = False) -> jax.Array:
        """Takes new tokens through the model. `remember` adds a layer's new keys and values to its earlier ones."""
        self.tokens_computed += len(growth.tokens)
        base = self.base
        turns, paths = jax.device_put((base.layout.turns(growth.positions), growth.paths))

        def layer(index: int, x: jax.Array, weights: Tree) -> jax.Array:
            queries, new = _apply(base.layout, "before_attention", weights, x, turns)
            return _apply(base.layout, "after_attention", weights, x, _attention(queries, remember(index, new), paths))

        x = _rows(base.embedding, growth.tokens)
        for index, (frozen, own) in enumerate(zip(base.layers, adapters, strict=True)):
            step = jax.checkpoint(layer, static_argnums=(0,)) if saves_memory else layer
            x = step(index, x, {"base": frozen, "params": own})
        return _last_norm(x, base.norm, base.layout.epsilon)


def _activation_bytes(layout: Layout, growth: Growth) -> int:
    of_tokens = len(growth.tokens) * (10 * layout.width + 5 * layout.inner_width)
    of_each_key = 2 * layout.shared_heads * layout.head_width + 2 * layout.heads * growth.paths.askers.shape[1]
    return 4 * layout.layers * (of_tokens + growth.paths.seen.size * of_each_key)


_attention = jax.jit(attention)


@functools.partial(jax.jit, static_argnums=(0, 1))
def _apply(layout: Layout, method: str, weights: Tree, *inputs: Array) -> Tree:
    apply = functools.partial(Block(layout, parent=None).apply, method=method)
    return jax.checkpoint(apply, policy=jax.checkpoint_policies.dots_saveable, prevent_cse=False)(weights, *inputs)


@jax.jit
def _by_layer(stacked: Tree) -> list[Tree]:
    arrays, structure = jax.tree.flatten(stacked)
    return [jax.tree.unflatten(structure, each) for each in zip(*map(jnp.unstack, arrays), strict=True)]


@functools.partial(jax.jit, donate_argnums=0)
def _written(cache: jax.Array, new: jax.Array, start: int) -> jax.Array:
    return jax.lax.dynamic_update_slice_in_dim(cache, new, start, 0)


@jax.jit
def _rows(table: jax.Array, rows: Array) -> jax.Array:
    return table[rows].astype(jnp.float32)


@jax.jit
def _last_norm(x: jax.Array, gains: jax.Array, epsilon: float) -> jax.Array:
    return rms_norm(x, epsilon) * gains
