"""Names for the kinds of value that pass between the packages. `--help` reads this, so it needs no JAX."""

import os
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeAlias, Union

import numpy as np

if TYPE_CHECKING:
    import jax

LAST_SCHEDULED_STEP = 2_000_000_000
"""Counts of steps stay here, where every schedule has ended, and so cannot overflow."""

Array: TypeAlias = Union["jax.Array", np.ndarray]
"""NumPy's or JAX's. Code that takes either runs on the host as it does inside a compiled call."""
Numeric: TypeAlias = Array | np.int32 | np.float32 | float
"""An array, or one number, such as a counter or a schedule's value."""
Tree = Any
"""Arrays, nested in dicts, lists and tuples."""
Key: TypeAlias = Array
"""A raw JAX random key: two unsigned 32-bit words."""
Network = Any
"""A Flax module. Flax's own types say too little of what `apply` returns."""
Part = Any
"""A user's own object, its class, or its name as MODULE:NAME."""

UNSET: Any = None
"""The default of a field that has its value before it is first read."""

Schedule = Callable[[Numeric], Numeric]
"""A number as a function of the step."""
Hyperparameters = dict[str, Numeric]
"""The present values of the settings that vary, by name."""
Metrics = dict[str, Array]
Saved = dict[str, Any]
"""What `get_state` returns: plain values and arrays."""
File = str | bytes | os.PathLike
