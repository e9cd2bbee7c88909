"""Runs a batch whose rows belong to different members of a pool, each with weights of its own."""

from collections.abc import Callable

import jax
import jax.numpy as jnp

from jaxcade.networks.types import Array, Tree

_ROWS_AT_ONCE = 32


def by_member(function: Callable, params: Tree, members: Array, wanted: Array, inputs: Tree) -> Tree:
    """Returns `function(params, inputs)` for the `wanted` rows, each with its member's weights, and zeros elsewhere.

    It takes some rows of one member at a time. Weights for each row would be several times as slow.
    """
    rows = len(members)

    def some_rows(carry: Tree) -> Tree:
        waiting = carry[0]
        member = members[waiting.argmax()]
        (taken,) = jnp.nonzero(waiting & (members == member), size=min(_ROWS_AT_ONCE, rows), fill_value=rows)
        own = jax.tree.map(lambda part: part.at[taken].get(mode="clip"), inputs)
        found = function(jax.tree.map(lambda each: each[member], params), own)
        return jax.tree.map(lambda old, new: old.at[taken].set(new, mode="drop"), carry, (False, found))

    shapes = jax.eval_shape(lambda: function(jax.tree.map(lambda each: each[0], params), inputs))
    start = wanted, jax.tree.map(jnp.zeros_like, shapes)
    return jax.lax.while_loop(lambda carry: carry[0].any(), some_rows, start)[1]
