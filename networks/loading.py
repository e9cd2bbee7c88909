"""Opens a weights file of either kind."""

from typing import Any

from networks.async_cnn import AsyncA3CCNN
from networks.cnn import CNN
from networks.model import File, holds_a_policy
from networks.settings import ActorCriticSettings, CNNSettings


def open_weights(file: File, network: Any = None, flip_kernels: bool = False) -> CNN | AsyncA3CCNN:
    """`network` names a user's own Flax module, which a file cannot bring by itself."""
    kind, settings = (AsyncA3CCNN, ActorCriticSettings) if holds_a_policy(file) else (CNN, CNNSettings)
    return kind.from_file(file, settings=settings(network=network) if network else None, flip_kernels=flip_kernels)
