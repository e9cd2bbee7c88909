"""A script for each algorithm, the `jaxcade` command, and run folders."""

from typing import TYPE_CHECKING

import lazy_loader

if TYPE_CHECKING:
    from experiments.run.opening import resume

__all__ = ["resume"]

# Loaded on first use, so that `--help` need not wait for JAX.
__getattr__, __dir__, _ = lazy_loader.attach(__name__, submod_attrs={"run.opening": ["resume"]})
