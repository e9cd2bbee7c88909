"""A random stream for each object that needs one."""

from typing import Any

import numpy as np


def new_seed(parent: np.random.RandomState | None = None) -> int:
    """Draws a seed from `parent`, or else from NumPy's global generator, so that `np.random.seed` repeats a script."""
    return int((parent or np.random).randint(2**31))


def new_stream(parent: np.random.RandomState | None = None) -> np.random.RandomState:
    return np.random.RandomState(new_seed(parent))


def stream_state(stream: np.random.RandomState) -> Any:
    """Returns a random stream's state as plain values and arrays, which `stream.set_state` takes back."""
    return stream.get_state(legacy=False)
