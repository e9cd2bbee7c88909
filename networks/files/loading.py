"""Opens a weights file of any kind."""

from typing import Any

from jaxcade.networks.async_cnn import AsyncA3CCNN
from jaxcade.networks.blueprint import ACTOR, POLICY
from jaxcade.networks.cnn import CNN
from jaxcade.networks.files.stored import stored_architecture
from jaxcade.networks.mixture import MixtureModel
from jaxcade.networks.model import Model
from jaxcade.networks.parts import name_of
from jaxcade.networks.recurrent import ActorModel, CloningModel, PQNModel, RecurrentModel, SeatModel
from jaxcade.networks.types import File, Part


def open_weights(
    file: File, network: Part = None, flip_kernels: bool = False, head: Part = None, torso: Part = None
) -> Any:
    """`network`, `head` and `torso` name a user's own parts, which a file cannot bring by itself."""
    kind = _kind(file)
    parts = {name: part for name, part in {"network": network, "head": head, "torso": torso}.items() if part}
    if head and kind is not CNN:
        raise ValueError("these weights have a built-in head; leave out --head")
    model = kind.from_file(file, settings=kind._defaults.replace(**parts) if parts else None, flip_kernels=flip_kernels)
    if torso and name_of(model.settings.torso or "").lower() != name_of(torso).lower():
        raise ValueError(f"these weights have {model.settings.torso or 'no'} torso; leave out --torso")
    return model


def open_policy(file: File) -> RecurrentModel:
    """Refuses the weights of a plain Q-network."""
    kind: Any = _kind(file)
    return (AsyncA3CCNN if kind is CNN else kind).from_file(file)


def _kind(file: File) -> type[Model]:
    stored = stored_architecture(file)
    if stored.get("outputs") == ACTOR:
        return ActorModel
    if "separate_weights" in stored:
        return MixtureModel if "members" in stored else SeatModel
    if stored.get("outputs") == POLICY:
        return CloningModel if stored.get("offline") else AsyncA3CCNN
    # Of the networks of action values, only PQN's has that setting.
    return PQNModel if "lstm" in stored else CNN
