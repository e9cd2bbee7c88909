"""Names for the kinds of value that pass between the packages. `--help` reads this, so it needs no JAX."""

import os
from collections.abc import Callable
from typing import Any

LAST_SCHEDULED_STEP = 2_000_000_000
"""Counts of steps stay here, where every schedule has ended, and so cannot overflow."""

Array = Any
"""NumPy's or JAX's. Code that takes either runs on the host as it does inside a compiled call."""
Tree = Any
"""Arrays, nested in dicts, lists and tuples."""
Key = Array
"""A raw JAX random key: two unsigned 32-bit words."""
Network = Any
"""A Flax module. Flax's own types say too little of what `apply` returns."""
Part = Any
"""A user's own object, its class, or its name as MODULE:NAME."""

Schedule = Callable[[Array], Array]
"""A number as a function of the step."""
Hyperparameters = dict[str, Array]
"""The present values of the settings that vary, by name."""
Metrics = dict[str, Array]
Saved = dict[str, Any]
"""What `get_state` returns: plain values and arrays."""
File = str | bytes | os.PathLike
