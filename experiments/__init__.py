"""A script for each algorithm, the `jaxcade` command, and run folders."""

from typing import TYPE_CHECKING

import lazy_loader

from jaxcade.imports import refuse_short_name

if TYPE_CHECKING:
    from jaxcade.experiments.cli import main

__all__ = ["main"]

# Loaded on first use, so that `--help` need not wait for JAX.
__getattr__, __dir__, _ = lazy_loader.attach(__name__, submod_attrs={"cli": ["main"]})

refuse_short_name(__name__)
