"""The file that makes a save complete: a line of JSON that vouches for a second, which holds the state."""

import json
import re
from pathlib import Path
from typing import Any, NamedTuple

from jaxcade.handlers.state.chunks import fingerprint
from jaxcade.networks.files.atomic import write_atomically
from jaxcade.networks.validation import too_new

FORMAT_VERSION = 3
MAX_BYTES = 256 << 20


class Manifest(NamedTuple):
    chunks: list[str]
    """These are the names of all the chunks that `state` refers to."""
    state: Any
    version: int = FORMAT_VERSION


class NewerFormat(ValueError):
    """A state is of a newer format version. That is not damage, so an older state must not stand in for it."""


def write(path: Path, manifest: Manifest) -> None:
    body = json.dumps({"chunks": manifest.chunks, "state": manifest.state}, separators=(",", ":")).encode()
    head = json.dumps({"format_version": FORMAT_VERSION, "checksum": fingerprint(body)}).encode()
    data = b"%b\n%b\n" % (head, body)
    if len(data) > MAX_BYTES:
        raise ValueError(f"the state's plain values are over the limit of {MAX_BYTES >> 20} MiB; keep them in arrays")
    write_atomically(path, data)


def read(path: Path) -> Manifest:
    if path.stat().st_size > MAX_BYTES:
        raise ValueError(f"{path} is over the limit of {MAX_BYTES >> 20} MiB")
    first_line, _, body = path.read_bytes().partition(b"\n")
    try:
        head = json.loads(first_line)
        version = int(head["format_version"])
        if version <= FORMAT_VERSION:
            return _checked(body.strip(), head["checksum"])._replace(version=version)
    except (KeyError, OverflowError, RecursionError, TypeError, ValueError) as error:
        raise ValueError(f"{path} is damaged") from error
    raise NewerFormat(too_new(path, version, FORMAT_VERSION))


def _checked(body: bytes, checksum: str) -> Manifest:
    if fingerprint(body) != checksum:
        raise ValueError("the checksum does not match")
    manifest = Manifest(**json.loads(body))
    if not all(re.fullmatch("[0-9a-f]{32}", name) for name in manifest.chunks):
        raise ValueError("a chunk's name is no fingerprint")
    return manifest
