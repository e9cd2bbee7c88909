"""Which form the layers take."""

import jax


def on_cpu() -> bool:
    """Accelerators run XLA's own operations well, and a CPU needs other forms of some."""
    return jax.default_backend() == "cpu"
