"""Networks, their losses and optimisers, and weights files."""

import lazy_loader

from jaxcade.imports import refuse_short_name

# The names are in `__init__.pyi`. They load on first use, so that `--help` need not wait for JAX.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

refuse_short_name(__name__)
