"""A script for each algorithm, the `jaxcade` command, and run folders."""

from typing import TYPE_CHECKING

import lazy_loader

from jaxcade.aliases import alias

if TYPE_CHECKING:
    from jaxcade.experiments.cli import main
    from jaxcade.experiments.released import resume

__all__ = ["main", "resume"]

# Loaded on first use, so that `--help` need not wait for JAX.
__getattr__, __dir__, _ = lazy_loader.attach(__name__, submod_attrs={"cli": ["main"], "released": ["resume"]})

alias(__name__)
