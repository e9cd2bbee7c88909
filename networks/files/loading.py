"""Opens a weights file of any kind."""

from typing import Any

from jaxcade.networks.async_cnn import AsyncA3CCNN
from jaxcade.networks.cnn import CNN
from jaxcade.networks.files.stored import stored_architecture
from jaxcade.networks.language.model import LanguageModel
from jaxcade.networks.mixture import MixtureModel
from jaxcade.networks.model import Model
from jaxcade.networks.parts import name_of
from jaxcade.networks.policy_models import ActorModel, CloningModel, PolicyModel, PPOModel, PQNModel, SeatModel
from jaxcade.networks.types import File, Part

_KINDS: list[type[Model]] = [
    CNN,
    AsyncA3CCNN,
    PQNModel,
    PPOModel,
    ActorModel,
    CloningModel,
    SeatModel,
    MixtureModel,
    LanguageModel,
]


def open_weights(
    file: File,
    network: Part = None,
    flip_kernels: bool = False,
    head: Part = None,
    torso: Part = None,
    model: str | None = None,
) -> Any:
    """Returns the model in a weights file of any kind.

    `network`, `head` and `torso` name a user's own parts, which a file cannot bring by itself. `model` says where the
    base of a language model is now.
    """
    kind = _class_of(file)
    parts = {
        name: part for name, part in {"network": network, "head": head, "torso": torso, "model": model}.items() if part
    }
    if model and kind is not LanguageModel:
        raise ValueError("these weights are not those of a language model; leave out --model")
    if head and kind is not CNN:
        raise ValueError("these weights have a built-in head; leave out --head")
    cnn = kind.from_file(file, settings=kind._defaults.replace(**parts) if parts else None, flip_kernels=flip_kernels)
    if torso and name_of(cnn.settings.torso or "").lower() != name_of(torso).lower():
        raise ValueError(f"these weights have {cnn.settings.torso or 'no'} torso; leave out --torso")
    return cnn


def open_policy(file: File) -> PolicyModel:
    """Returns the policy model in a weights file, and refuses the weights of a plain Q-network."""
    kind: Any = _class_of(file)
    return (AsyncA3CCNN if kind is CNN else kind).from_file(file)


def _class_of(file: File) -> type[Model]:
    """Returns the model class that reads a weights file.

    A damaged file counts as a Q-network's, whose reader then says what is wrong.
    """
    stored = stored_architecture(file).get("kind")
    return next((each for each in _KINDS if each.kind == stored), CNN)
