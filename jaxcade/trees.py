"""Arithmetic on trees of arrays, which is the same on the host and in compiled code."""

from typing import Any

import jax
import numpy as np


def select_rows(condition: Any, some: Any, others: Any) -> Any:
    """Returns a tree whose rows come from `some` where the condition holds, and otherwise from `others`."""

    def where(new: Any, old: Any) -> Any:
        is_traced = any(isinstance(each, jax.Array) for each in (condition, new, old))
        return (jax.numpy if is_traced else np).where(condition.reshape(-1, *[1] * (old.ndim - 1)), new, old)

    return jax.tree.map(where, some, others)
