"""Large arrays as compressed files that are named after their content, so that a save writes only what changed."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import xxhash
import zstandard

from jaxcade.networks.files.atomic import remove_partial_files, sync_folder, write_atomically

CHUNK_BYTES = 8 << 20
_LEVEL = 1
_MAX_THREADS = 8


def fingerprint(data: Any) -> str:
    return xxhash.xxh3_128_hexdigest(data)


class Chunks:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._sound: set[str] = set()
        """This process wrote or verified these chunks. Any other file may be damaged, and is never reused."""

    def write(self, array: np.ndarray) -> list[str]:
        """Writes those of an array's chunks that are not stored yet, and returns the names of all of them."""
        pieces = _pieces(np.ascontiguousarray(array))
        names = _in_threads(fingerprint, pieces)
        new = {name: piece for name, piece in zip(names, pieces, strict=True) if name not in self._sound}
        _in_threads(lambda name: write_atomically(self._path(name), zstandard.compress(new[name].data, _LEVEL)), new)
        self._sound.update(new)
        return names

    def read(self, names: list[str], out: np.ndarray) -> None:
        """Fills the contiguous array `out` from the chunks with these names."""
        pairs = zip(names, _pieces(out), strict=True)
        _in_threads(lambda pair: np.copyto(pair[1], self._read_one(pair[0])), pairs)

    def verify(self, names: Iterable[str]) -> None:
        unknown = set(names) - self._sound
        _in_threads(lambda name: self._read_one(name).size, sorted(unknown))
        self._sound |= unknown

    def sync(self) -> None:
        sync_folder(self._folder)

    def keep_only(self, names: set[str]) -> None:
        self._folder.mkdir(exist_ok=True)
        remove_partial_files(self._folder)
        for path in self._folder.glob("*.zst"):
            if path.stem not in names:
                path.unlink()
        self._sound &= {path.stem for path in self._folder.iterdir()}

    def _read_one(self, name: str) -> np.ndarray:
        path = self._path(name)
        try:
            with zstandard.open(path) as file:
                data = file.read(CHUNK_BYTES)
        except FileNotFoundError:
            raise ValueError(f"{path} is missing") from None
        except zstandard.ZstdError as error:
            raise ValueError(f"{path} is damaged") from error
        if fingerprint(data) != name:
            raise ValueError(f"{path} is damaged")
        return np.frombuffer(data, np.uint8)

    def _path(self, name: str) -> Path:
        return self._folder / f"{name}.zst"


def _pieces(array: np.ndarray) -> list[np.ndarray]:
    """Splits an array into views of its bytes, one for each chunk."""
    flat = array.reshape(-1, copy=False).view(np.uint8)
    return [flat[start : start + CHUNK_BYTES] for start in range(0, len(flat), CHUNK_BYTES)]


def _in_threads(function: Callable[[Any], Any], items: Iterable[Any]) -> list[Any]:
    """Maps a function over the items in threads, as hashing, compressing and writing all release the GIL."""
    with ThreadPoolExecutor(_MAX_THREADS) as pool:
        return list(pool.map(function, items))
