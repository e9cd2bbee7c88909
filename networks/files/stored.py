"""Reads what a weights file holds, native or legacy, and checks it against the network that asks."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from jaxcade.networks.blueprint import ACTOR, POLICY, VALUES, Blueprint, outputs_for
from jaxcade.networks.files import legacy_file, legacy_layout, weights_file
from jaxcade.networks.files.locating import find_weights
from jaxcade.networks.settings import NetworkSettings
from jaxcade.networks.types import File, Tree

_MISMATCHES = {
    POLICY: "they are a policy's, as A3C and PPO train it, with its value; PolicyTester and AsyncA3CCNN take them",
    ACTOR: "they are a policy's with no value, as SAC and REPPO train it; those and PolicyTester take them",
    VALUES: "they are for action values, not a policy; DQNTester and CNN take them",
}


def stored_architecture(file: File) -> dict[str, Any]:
    """Returns as much of the architecture as the file states, without checking it."""
    path = existing(file)
    if weights_file.is_native(path):
        return _architecture(weights_file.read_description(path))
    return {"kind": "a3c" if legacy_outputs(legacy_file.read(path)) == POLICY else "q"}


def stored_environment(file: File) -> dict[str, Any] | None:
    path = existing(file)
    return weights_file.read_description(path).get("environment") if weights_file.is_native(path) else None


def _architecture(description: dict[str, Any]) -> dict[str, Any]:
    architecture = description.get("architecture")
    return architecture if isinstance(architecture, dict) else {}


def legacy_outputs(arrays: list[np.ndarray]) -> str:
    return POLICY if len(arrays) == legacy_layout.A3C_ARRAYS else VALUES


def check_outputs(stored: str, settings: NetworkSettings) -> None:
    if stored != outputs_for(settings):
        raise ValueError(_MISMATCHES[stored])


def existing(file: File) -> Path:
    path = find_weights(file)
    if not path.is_file():
        raise FileNotFoundError(f"there is no weights file {path}")
    return path


def read_native(
    path: Path, kind: type[Blueprint], settings: NetworkSettings, flip_kernels: bool
) -> tuple[Blueprint, Tree, dict[str, Any]]:
    if flip_kernels:
        raise ValueError(f"flip_kernels is for legacy files, and {path} is a native one")
    arrays, description = weights_file.read(path)
    with naming(path):
        outputs = _architecture(description).get("outputs")
        check_outputs(str(outputs) if outputs in (POLICY, ACTOR) else VALUES, settings)
        blueprint = kind.from_json(description.get("architecture"), settings)
        return blueprint, blueprint.checked_variables(arrays), description


@contextmanager
def naming(path: Path) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ValueError(f"cannot load {path}: {error}") from error
