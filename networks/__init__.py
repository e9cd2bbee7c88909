"""Networks, their losses and optimisers, and weights files."""

from typing import TYPE_CHECKING

import lazy_loader

from jaxcade.aliases import alias

if TYPE_CHECKING:
    from jaxcade.networks.async_cnn import AsyncA3CCNN, AsyncTargetCNN, AsyncTargetCNNNstep
    from jaxcade.networks.cnn import CNN
    from jaxcade.networks.settings import CNNSettings

__all__ = ["CNN", "AsyncA3CCNN", "AsyncTargetCNN", "AsyncTargetCNNNstep", "CNNSettings"]

# Loaded on first use, so that the command line can read settings without waiting for JAX.
__getattr__, __dir__, _ = lazy_loader.attach(
    __name__,
    submod_attrs={
        "async_cnn": ["AsyncA3CCNN", "AsyncTargetCNN", "AsyncTargetCNNNstep"],
        "cnn": ["CNN"],
        "settings": ["CNNSettings"],
    },
)

alias(__name__)
