"""Which form the layers take."""

from collections.abc import Iterator
from contextlib import contextmanager

import jax

_is_portable = jax.make_user_context(False)


def platform() -> str:
    return jax.default_backend()


def on_cpu() -> bool:
    """Returns whether JAX runs on a CPU, which needs other forms of some operations that accelerators run well."""
    return platform() == "cpu" and not _is_portable.value


@contextmanager
def portable_layers() -> Iterator[None]:
    """Makes the layers that are traced within it use standard operations alone, which other runtimes know too."""
    with _is_portable(True):
        yield
