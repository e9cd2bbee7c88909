"""A branch that stays cheap under `vmap`, where `lax.cond` would run for every copy in every step."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp

Tree = Any


def when_needed(needed: jax.Array, function: Callable[..., Tree], value: Tree, *context: Tree) -> Tree:
    """`function(value, *context)` if needed, else `value`. A batch runs it for all copies, but only if one needs it."""
    no = jnp.zeros_like(needed)
    return jax.lax.while_loop(
        lambda carry: carry[0], lambda carry: (no, function(carry[1], *context)), (needed, value)
    )[1]


def sparingly(needed: jax.Array, function: Callable[..., Tree], value: Tree, *context: Tree) -> Tree:
    """The same for costly work: one CPU runs it for just the copies that need it. `function` may not close over arrays."""
    if jax.default_backend() != "cpu" or jax.device_count() > 1:
        return when_needed(needed, function, value, *context)

    @jax.custom_batching.custom_vmap
    def branch(needed: jax.Array, value: Tree, context: Tree) -> Tree:
        return when_needed(needed, function, value, *context)

    @branch.def_vmap
    def copy_by_copy(size: int, is_batched: Tree, needed: jax.Array, value: Tree, context: Tree) -> tuple[Tree, Tree]:
        def one(carry: tuple[jax.Array, Tree]) -> tuple[jax.Array, Tree]:
            waiting, values = carry
            copy = waiting.argmax()
            own = jax.tree.map(lambda x, has_rows: x[copy] if has_rows else x, context, is_batched[2])
            new = function(jax.tree.map(lambda x: x[copy], values), *own)
            return waiting.at[copy].set(False), jax.tree.map(lambda x, row: x.at[copy].set(row), values, new)

        def with_rows(x: jax.Array, has_rows: bool) -> jax.Array:
            return x if has_rows else jnp.broadcast_to(x, (size, *x.shape))

        start = jax.tree.map(with_rows, (needed, value), tuple(is_batched[:2]))
        values = jax.lax.while_loop(lambda carry: carry[0].any(), one, start)[1]
        return values, jax.tree.map(lambda _: True, values)

    return branch(needed, value, context)
