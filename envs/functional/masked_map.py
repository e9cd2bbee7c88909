"""Work that differs between copies. Plain `vmap` would make each copy do all that any of them needs."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp

Tree = Any


def when_needed(needed: jax.Array, function: Callable[..., Tree], value: Tree, *context: Tree) -> Tree:
    """Returns `function(value, *context)` if it is needed, and otherwise `value`.

    A batch runs the function for all copies, but only if one needs it.
    """
    no = jnp.zeros_like(needed)
    return jax.lax.while_loop(lambda now: now[0], lambda now: (no, function(now[1], *context)), (needed, value))[1]


def sparingly(needed: jax.Array, function: Callable[..., Tree], value: Tree, *context: Tree) -> Tree:
    """Acts like `when_needed` for costly work, which a CPU runs for just the copies that need it.

    `function` must close over no array.
    """
    if not _is_one_cpu():
        return when_needed(needed, function, value, *context)

    @jax.jit  # so that it is traced once
    def changes(value: Tree, *context: Tree) -> Tree:
        """Returns the new value, with None for each unchanged array, which then need not be written back."""
        return jax.tree.map(lambda old, new: None if new is old else new, value, function(value, *context))

    def changed(value: Tree, *context: Tree) -> Tree:
        return jax.tree.map(lambda old, new: old if new is None else new, value, changes(value, *context))

    @jax.custom_batching.custom_vmap
    def branch(needed: jax.Array, value: Tree, context: Tree) -> Tree:
        return when_needed(needed, changed, value, *context)

    @branch.def_vmap
    def of_batch(size: int, is_batched: Tree, needed: jax.Array, value: Tree, context: Tree) -> tuple[Tree, Tree]:
        def one(carry: tuple[jax.Array, Tree]) -> tuple[jax.Array, Tree]:
            waiting, values = carry
            copy = waiting.argmax().astype(jnp.uint32)
            own = jax.tree.map(lambda x, has_rows: x[copy] if has_rows else x, context, is_batched[2])
            new = changes(jax.tree.map(lambda x: x[copy], values), *own)
            return jax.tree.map(
                lambda x, row: x if row is None else jax.lax.dynamic_update_index_in_dim(x, row, copy, 0),
                carry,
                (False, new),
            )

        def with_rows(x: jax.Array, has_rows: bool) -> jax.Array:
            return x if has_rows else jnp.broadcast_to(x, (size, *x.shape))

        start = jax.tree.map(with_rows, (needed, value), tuple(is_batched[:2]))
        values = jax.lax.while_loop(lambda carry: carry[0].any(), one, start)[1]
        return values, jax.tree.map(lambda _: True, values)

    return branch(needed, value, context)


def copy_by_copy(function: Callable[..., Tree]) -> Callable[..., Tree]:
    """Makes `vmap` run a function for one copy after another on a CPU.

    Each copy then loops only as long as it needs, and its arrays stay in the cache.
    """
    return jax.custom_batching.sequential_vmap(function) if _is_one_cpu() else function


def _is_one_cpu() -> bool:
    return jax.default_backend() == "cpu" and jax.device_count() == 1
