"""Networks, their losses and optimisers, and weights files."""

from typing import TYPE_CHECKING

import lazy_loader

if TYPE_CHECKING:
    from networks.cnn import CNN
    from networks.settings import CNNSettings

__all__ = ["CNN", "CNNSettings"]

# Loaded on first use, so that the command line can read settings without waiting for JAX.
__getattr__, __dir__, _ = lazy_loader.attach(__name__, submod_attrs={"cnn": ["CNN"], "settings": ["CNNSettings"]})
