"""Reads the arrays of each game from Minari's kinds of file. Minari's own reader may import what a file names."""

from __future__ import annotations

import importlib
import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

import lazy_loader
import numpy as np

from jaxcade.envs.names import import_extra

if TYPE_CHECKING:
    import h5py
else:
    h5py = lazy_loader.load("h5py")

GAMES = "main_data.hdf5"
Place = tuple[Any, ...]
"""A place is a column's name, and then the keys of a nested part. A tuple's keys are whole numbers."""


class StoredGame(Protocol):
    name: str
    length: int
    """The game has this many steps."""

    def read(self, place: Place, shape: tuple[int, ...]) -> np.ndarray: ...

    def read_texts(self, place: Place, rows: int) -> list[str]: ...


@contextmanager
def stored_games(folder: Path, data_format: str) -> Iterator[Iterator[StoredGame]]:
    """Opens a dataset's games for a `with` block, in which any fault in the files is a ValueError that names them."""
    source = folder / GAMES if data_format == "hdf5" else folder
    try:
        if data_format == "hdf5":
            with h5py.File(source, "r", locking=False) as file:
                yield (_Hdf5Game(_member(file, f"episode_{index}")) for index in range(len(file)))
        else:
            games = sorted((each for each in folder.iterdir() if each.name.isdigit()), key=lambda each: int(each.name))
            yield (_ArrowGame(each, data_format) for each in games)
    except (KeyError, OSError, TypeError, ValueError) as error:
        raise ValueError(f"cannot read {source}: {error}") from error


def hdf5_path(place: Place) -> str:
    return "/".join(f"_index_{key}" if isinstance(key, int) else key for key in place)


class _Hdf5Game:
    def __init__(self, group: h5py.Group) -> None:
        self._group, self.name = group, group.name
        self.length = len(self._array(("truncations",)))

    def read(self, place: Place, shape: tuple[int, ...]) -> np.ndarray:
        array = self._array(place)
        if len(shape) > 2 and array.ndim <= 2 and len(array) == shape[0]:
            return _from_jpeg([each.tobytes() for each in array], shape)
        if array.shape != shape and not (len(shape) == 1 and array.shape == (*shape, 1)):
            raise ValueError(f"{array.name} has the shape {array.shape}, not {shape}")
        return array[()].reshape(shape)

    def read_texts(self, place: Place, rows: int) -> list[str]:
        if (array := self._array(place)).shape != (rows,):
            raise ValueError(f"{array.name} has the shape {array.shape}, and not {rows} texts")
        return list(array.asstr("utf-8"))

    def _array(self, place: Place) -> h5py.Dataset:
        array = _member(self._group, hdf5_path(place))
        if not isinstance(array, h5py.Dataset) or array.external or array.is_virtual:
            raise ValueError(f"{array.name} is not an array within the file")
        return array


def _member(group: h5py.Group, path: str) -> Any:
    """Returns the member at a path, and refuses links: HDF5 can point into any other file, and a dataset must not."""
    for name in path.split("/"):
        if not isinstance(group, h5py.Group) or not isinstance(group.get(name, getlink=True), h5py.HardLink):
            raise ValueError(f"{group.name} has no {name} of its own")
        group = group[name]
    return group


class _ArrowGame:
    """This game is an Arrow table. Each column has a row for each observation, so most end in a row of padding."""

    def __init__(self, folder: Path, data_format: str) -> None:
        self._types = import_extra("pyarrow", "arrow").types
        files = importlib.import_module("pyarrow.dataset")
        self._table = files.dataset(folder, format=data_format, ignore_prefixes=["_", ".", "metadata"]).to_table()
        self.name, self.length = f"episode {folder.name}", len(self._table) - 1

    def read(self, place: Place, shape: tuple[int, ...]) -> np.ndarray:
        column = self._column(place, shape[0])
        if self._types.is_binary(column.type):
            return _from_jpeg(column.to_pylist(), shape)
        array = (column.flatten() if self._types.is_nested(column.type) else column).to_numpy(zero_copy_only=False)
        if array.size != math.prod(shape):
            raise ValueError(f"{self.name} has {array.size} numbers in {place[0]}, which is not the shape {shape}")
        return array.reshape(shape)

    def read_texts(self, place: Place, rows: int) -> list[str]:
        return self._column(place, rows).to_pylist()

    def _column(self, place: Place, rows: int) -> Any:
        column = self._table[place[0]].combine_chunks()[:rows]
        for key in place[1:]:
            column = column.field(str(key))
        return column


def _from_jpeg(pictures: list[bytes], shape: tuple[int, ...]) -> np.ndarray:
    """Decodes pictures from JPEG, in which Minari stores images unless it is told otherwise."""
    import imageio.v3 as imageio

    return np.reshape([imageio.imread(each, extension=".jpg", plugin="pillow") for each in pictures], shape)
