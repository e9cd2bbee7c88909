"""Which form the layers take."""

import jax


def platform() -> str:
    return jax.default_backend()


def on_cpu() -> bool:
    """Accelerators run XLA's own operations well, and a CPU needs other forms of some."""
    return platform() == "cpu"
