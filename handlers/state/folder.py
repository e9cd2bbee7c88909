"""`StateFolder`: the two newest complete states of a run, and the lock on them."""

import logging
import os
from contextlib import suppress
from pathlib import Path
from typing import Any, Protocol, Self

from jaxcade.handlers.process import locks
from jaxcade.handlers.state import manifest
from jaxcade.handlers.state.chunks import Chunks
from jaxcade.handlers.state.encoding import Encoder, decode
from jaxcade.networks.files.atomic import remove_partial_files, sync_folder

_log = logging.getLogger("jaxcade")


class Stateful(Protocol):
    def get_state(self) -> Any: ...

    def set_state(self, state: Any) -> None: ...


class StateFolder:
    """A state folder saves and restores learners, loops and any other objects with `get_state` and `set_state`.

    A save adds its chunks first and its manifest last, and changes no file that an earlier state needs.
    So a crash at any moment leaves the last complete state. One process at a time may have the folder open.
    """

    def __init__(self, path: str | os.PathLike) -> None:
        self.path = Path(os.path.expanduser(path))
        self.path.mkdir(parents=True, exist_ok=True)
        refusal = f"another process is running on {self.path}; stop it first, or wait"
        self._lock = locks.acquire(self.path / "lock", refusal).lock
        self._chunks = Chunks(self.path / "chunks")
        self._kept: dict[Path, list[str]] = {}
        """This lists the chunks of each manifest that is to stay, oldest first."""

    def has_state(self) -> bool:
        return bool(self._manifests())

    def save(self, **parts: Stateful) -> None:
        if not self._lock.is_locked:
            raise ValueError(f"{self.path} has been closed; open a new StateFolder")
        manifests = self._manifests()
        if manifests and not self._kept:
            raise FileExistsError(f"{self.path} holds a state already; restore it first, or use another folder")
        path = self.path / f"{int(manifests[-1].stem) + 1 if manifests else 1:08}.json"
        self._sweep()
        try:
            encoder = Encoder(self._chunks)
            state = encoder.encode({name: part.get_state() for name, part in parts.items()})
            names = sorted(encoder.chunk_names)
            self._chunks.sync()
            manifest.write(path, manifest.Manifest(names, state))
            sync_folder(self.path)
            self._kept = dict([*self._kept.items(), (path, names)][-2:])
        finally:
            self._sweep()

    def restore(self, **parts: Stateful) -> bool:
        """Gives each part, in order, what was saved under its name. Returns False if nothing was ever saved.

        A part with `upgrade_state(state, version)` first converts a state of an earlier format version.
        If the newest state has a damaged file, a warning names it, and the state before it is used.
        """
        if not self.has_state():
            return False
        path, found = self._newest_sound()
        try:
            state = decode(found.state, self._chunks)
            for name, part in parts.items():
                is_old = found.version < manifest.FORMAT_VERSION and hasattr(part, "upgrade_state")
                part.set_state(part.upgrade_state(state[name], found.version) if is_old else state[name])  # type: ignore[attr-defined]
        except (KeyError, RecursionError, TypeError) as error:
            raise ValueError(f"{path} was saved by other classes than these ({error!r})") from error
        self._kept = {}
        for earlier in [each for each in self._manifests() if each < path][-1:]:
            with suppress(ValueError):
                self._kept[earlier] = manifest.read(earlier).chunks
        self._kept[path] = found.chunks
        return True

    def _newest_sound(self) -> tuple[Path, manifest.Manifest]:
        faults: list[str] = []
        for path in reversed(self._manifests()):
            try:
                found = manifest.read(path)
                self._chunks.verify(found.chunks)
            except manifest.NewerFormat:
                raise
            except ValueError as error:
                faults += [] if str(error) in faults else [str(error)]
                continue
            if faults:
                _log.warning("%s; using the state before it, %s", " and ".join(faults), path)
            return path, found
        raise ValueError(
            f"{' and '.join(faults)}, and no earlier state is whole. "
            "Put back a copy, or start a new run from the saved weights."
        )

    def _manifests(self) -> list[Path]:
        return sorted(self.path.glob("[0-9]" * 8 + ".json"))

    def _sweep(self) -> None:
        """Removes older states, and whatever an unfinished save left."""
        for path in set(self._manifests()) - self._kept.keys():
            path.unlink()
        remove_partial_files(self.path)
        self._chunks.keep_only({name for names in self._kept.values() for name in names})

    def close(self) -> None:
        self._lock.release()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
