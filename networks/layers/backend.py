"""Which form the layers take."""

import jax


def platform() -> str:
    return jax.default_backend()


def on_cpu() -> bool:
    """Returns whether JAX runs on a CPU, which needs other forms of some operations that accelerators run well."""
    return platform() == "cpu"
