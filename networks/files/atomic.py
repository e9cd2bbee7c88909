"""Writing a file so that a crash leaves either the old one or the new one."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_TRIES, _PAUSE_SECONDS = 40, 0.05


def write_atomically(path: Path, data: bytes) -> None:
    with replacing(path) as partial:
        partial.write_bytes(data)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a temporary file to write, which then takes the place of `path`."""
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        yield partial
        with partial.open("r+b") as file:
            os.fsync(file.fileno())
        _replace(partial, path)
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), str(path)) from error
    finally:
        partial.unlink(missing_ok=True)


def _replace(partial: Path, path: Path) -> None:
    """Moves the finished file to `path`, and tries again for a while if permission is refused.

    Windows refuses while another process has `path` open, as a report or a virus scanner may for a moment.
    """
    for _ in range(_TRIES):
        with suppress(PermissionError):
            return os.replace(partial, path)
        time.sleep(_PAUSE_SECONDS)
    os.replace(partial, path)


def remove_partial_files(folder: Path) -> None:
    """Removes the partial files that a killed process left in the folder."""
    for path in folder.glob(".*.partial"):
        path.unlink()


def sync_folder(folder: Path) -> None:
    """Makes the names of a folder's files outlast a power cut, where the system offers that."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
