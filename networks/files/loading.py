"""Opens a weights file of any kind."""

from typing import Any

from jaxcade.networks.async_cnn import AsyncA3CCNN
from jaxcade.networks.blueprint import ACTOR, POLICY
from jaxcade.networks.cnn import CNN
from jaxcade.networks.files.stored import stored_architecture
from jaxcade.networks.model import Model
from jaxcade.networks.recurrent import ActorModel, CloningModel, PQNModel, RecurrentModel
from jaxcade.networks.types import File, Part


def open_weights(file: File, network: Part = None, flip_kernels: bool = False, head: Part = None) -> Any:
    """`network` and `head` name a user's own parts, which a file cannot bring by itself."""
    kind, parts = _kind(file), {"network": network, "head": head}
    if head and kind is not CNN:
        raise ValueError("these weights have a built-in head; leave out --head")
    settings = (
        kind._defaults.replace(**{name: parts[name] for name in parts if parts[name]}) if network or head else None
    )
    return kind.from_file(file, settings=settings, flip_kernels=flip_kernels)


def open_policy(file: File) -> RecurrentModel:
    """Refuses the weights of a plain Q-network."""
    kind: Any = _kind(file)
    return (AsyncA3CCNN if kind is CNN else kind).from_file(file)


def _kind(file: File) -> type[Model]:
    stored = stored_architecture(file)
    if stored.get("outputs") == ACTOR:
        return ActorModel
    if stored.get("outputs") == POLICY:
        return CloningModel if stored.get("offline") else AsyncA3CCNN
    # Of the networks of action values, only PQN's can have an LSTM, so only its files say whether they do.
    return PQNModel if "lstm" in stored else CNN
