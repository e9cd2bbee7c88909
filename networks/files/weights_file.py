"""The native weights format: safetensors, with one JSON description. `docs/checkpoints.md` specifies it."""

import json
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from jaxcade.networks.files.atomic import write_atomically
from jaxcade.networks.files.migrations import upgraded
from jaxcade.networks.validation import too_new

FORMAT_VERSION = 9
MAX_HEADER_BYTES = 16 << 20
_KEY = "jaxcade"


def is_native(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(9)[8:] == b"{"


def write(path: Path, arrays: dict[str, np.ndarray], description: dict[str, Any]) -> None:
    arrays = {name: np.array(array, order="C") for name, array in arrays.items()}
    if not all(np.isfinite(array).all() for array in arrays.values()):
        raise FloatingPointError(f"the weights are not finite, so {path} was left as it was")
    header = {"format_version": FORMAT_VERSION, "checksum": _checksum(arrays), **description}
    write_atomically(path, safetensors.numpy.save(arrays, metadata={_KEY: json.dumps(header)}))


def read(path: Path) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
    with _opened(path) as (file, description):
        arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    if description.get("checksum") != _checksum(arrays):
        raise ValueError(f"{path} is damaged: its numbers do not match its checksum; copy or train it again")
    return arrays, description


def read_description(path: Path) -> dict[str, Any]:
    """Returns a file's description from its header alone, so the numbers are not checked."""
    with _opened(path) as (_, description):
        return description


@contextmanager
def _opened(path: Path) -> Iterator[tuple[Any, dict[str, Any]]]:
    with path.open("rb") as raw:
        if int.from_bytes(raw.read(8), "little") > MAX_HEADER_BYTES:
            raise ValueError(f"{path} is not a jaxcade weights file: its header is over the limit of 16 MiB")
    try:
        with safetensors.safe_open(path, "numpy") as file:
            description, names = _description(path, (file.metadata() or {}).get(_KEY)), file.keys()
            version = int(description["format_version"])
            yield file, upgraded(description, version, lambda name: file.get_tensor(name) if name in names else None)
    except (safetensors.SafetensorError, TypeError) as error:
        raise ValueError(f"{path} is truncated or damaged ({error}); copy or train it again") from error


def _description(path: Path, text: str | None) -> dict[str, Any]:
    if text is None:
        raise ValueError(f"{path} is not a jaxcade weights file: it holds another program's tensors")
    try:
        description = json.loads(text)
        version = int(description["format_version"])
    except (KeyError, OverflowError, RecursionError, TypeError, ValueError) as error:
        raise ValueError(f"{path} is damaged: its description cannot be read") from error
    if version > FORMAT_VERSION:
        raise ValueError(too_new(path, version, FORMAT_VERSION))
    return description


def _checksum(arrays: dict[str, np.ndarray]) -> int:
    checksum = 0
    for name in sorted(arrays):
        checksum = zlib.crc32(arrays[name].tobytes(), checksum)
    return checksum
