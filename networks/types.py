"""Names for the kinds of value that pass between the packages. `--help` reads this, so it needs no JAX."""

import os
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeAlias, Union

import numpy as np

if TYPE_CHECKING:
    import jax

LAST_SCHEDULED_STEP = 2_000_000_000
"""Counts of steps stop at this one, where every schedule has ended, and so cannot overflow."""

Array: TypeAlias = Union["jax.Array", np.ndarray]
"""An array is NumPy's or JAX's. Code that takes either runs on the host as it does inside a compiled call."""
Numeric: TypeAlias = Array | np.int32 | np.float32 | float
"""A numeric value is an array, or one number, such as a counter or a schedule's value."""
Tree = Any
"""A tree holds arrays, nested in dicts, lists and tuples."""
Key: TypeAlias = Array
"""A key is a raw JAX random key: two unsigned 32-bit words."""
Network = Any
"""A network is a Flax module. Flax's own types say too little of what `apply` returns."""
Part = Any
"""A part is a user's own object, its class, or its name as MODULE:NAME."""

UNSET: Any = None
"""This is the default of a field that has its value before it is first read."""

Schedule = Callable[[Numeric], Numeric]
"""A schedule gives a number as a function of the step."""
Hyperparameters = dict[str, Numeric]
"""Hyperparameters are the present values of the settings that vary, by name."""
Metrics = dict[str, Array]
Saved = dict[str, Any]
"""A saved state is what `get_state` returns: plain values and arrays."""
File = str | bytes | os.PathLike
