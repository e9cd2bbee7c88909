"""Returns, in plain array arithmetic: the same lines serve NumPy on the host and JAX on a device."""

from typing import Any

Array = Any


def n_step_return(rewards: Array, used: Array, terminal: Array, discount: float) -> tuple[Array, Array]:
    """The discounted sum of a window of rewards, and the weight of the value that follows it.

    Args:
        rewards: (..., n).
        used: (..., n), true for the leading steps that belong to the window.
        terminal: (...), whether the window ends in a terminal state. One that was merely cut bootstraps.
    """
    delay = used.cumsum(-1) - 1
    return (rewards * used * discount**delay).sum(-1), ~terminal * discount ** used.sum(-1)
