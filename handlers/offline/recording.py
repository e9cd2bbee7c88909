"""Reads a folder of recorded games in Minari's layout. Minari's own reader may import what a file names."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import jax
import lazy_loader
import numpy as np

from jaxcade.controls import in_words
from jaxcade.envs.actions import unscaled
from jaxcade.envs.spec import ArraySpec, EnvSpec
from jaxcade.handlers.offline.metadata import Metadata
from jaxcade.handlers.rollout import Rollout

if TYPE_CHECKING:
    import h5py
else:
    h5py = lazy_loader.load("h5py")

DATA, METADATA, GAMES = "data", "metadata.json", "main_data.hdf5"


class Recording:
    def __init__(self, folder: str | os.PathLike) -> None:
        self.path = Path(os.path.expanduser(folder))
        data = self.path if (self.path / METADATA).is_file() else self.path / DATA
        if not (data / METADATA).is_file():
            raise FileNotFoundError(
                f"{self.path} is not a dataset: it holds no {DATA}/{METADATA}. `eval --record` and `play --record` "
                "write one."
            )
        self.spec, self.is_ours, self._box = Metadata.read(data / METADATA)
        self.file = data / GAMES
        with self._groups() as groups:
            self.lengths = [len(_array(group, "actions")) for group in groups]
            """The steps of each game."""

    def check_fit(self, spec: EnvSpec) -> None:
        """Refuses an environment whose observations or actions are of another kind."""
        if _kind(spec) != _kind(self.spec):
            name, advice = spec.id or "the game", spec.advice_on_layout(self.spec)
            raise ValueError(f"{self.path} holds {_kind(self.spec)}, and {name} has {_kind(spec)}{advice}")

    def games(self) -> Iterator[Rollout]:
        """Each as a rollout of one environment."""
        with self._groups() as groups:
            for group, length in zip(groups, self.lengths, strict=False):  # a recorder may have added more
                if length:
                    yield self._game(group, length)

    def _game(self, group: h5py.Group, length: int) -> Rollout:
        def column(name: str) -> np.ndarray:
            return _read(_array(group, name), (length,))

        seen = self.spec.observation
        if isinstance(seen, dict):
            frames: Any = {name: _frames(_array(group, f"observations/{name}"), seen[name], length) for name in seen}
        else:
            frames = _frames(_array(group, "observations"), seen, length)
        actions, rewards = self._actions(_array(group, "actions"), length), column("rewards")
        if not all(np.isfinite(part).all() for part in jax.tree.leaves((rewards, frames)) if part.dtype.kind == "f"):
            raise ValueError(f"{group.name} has rewards or observations that are NaN or infinite")
        life_lost = _read(_array(group, "infos/life_lost"), (length + 1,))[1:] if self.is_ours else np.zeros(length)
        game = Rollout(
            observation=jax.tree.map(lambda part: part[:-1], frames),
            first=np.arange(length) == 0,
            action=actions,
            reward=rewards.astype(np.float32),
            terminated=column("terminations").astype(bool),
            truncated=column("truncations").astype(bool),
            successor=jax.tree.map(lambda part: part[1:], frames),
            life_lost=life_lost.astype(bool),
            valid=np.ones(length, bool),
        )
        return jax.tree.map(lambda part: part[:, None], game)

    def _actions(self, array: h5py.Dataset, length: int) -> np.ndarray:
        blank, controls = self.spec.blank_action(), self.spec.controls
        if self._box:
            actions = unscaled(self._box, _read(array, (length, *self._box.shape)))
        else:
            actions = _read(array, (length, *blank.shape))
        if not (controls.allows(actions) if controls else np.isin(actions, np.arange(len(self.spec.actions))).all()):
            raise ValueError(
                f"{array.parent.name} has actions that are not {controls or f'indices below {len(self.spec.actions)}'}"
            )
        return actions.astype(blank.dtype)

    @contextmanager
    def _groups(self) -> Iterator[Iterator[h5py.Group]]:
        try:
            with h5py.File(self.file, "r", locking=False) as file:
                yield (_member(file, f"episode_{index}") for index in range(len(file)))
        except (KeyError, OSError, TypeError, ValueError) as error:
            raise ValueError(f"cannot read {self.file}: {error}") from error


def _kind(spec: EnvSpec) -> str:
    seen = spec.observation
    parts = " and ".join(f"{name} {seen[name]}" for name in sorted(seen)) if isinstance(seen, dict) else seen
    return f"{in_words(spec.action_form)} and observations of {parts}"


def _member(group: h5py.Group, path: str) -> Any:
    """HDF5 can point into any other file, and a dataset has no business there."""
    for name in path.split("/"):
        if not isinstance(group, h5py.Group) or not isinstance(group.get(name, getlink=True), h5py.HardLink):
            raise ValueError(f"{group.name} has no {name} of its own")
        group = group[name]
    return group


def _array(group: h5py.Group, path: str) -> h5py.Dataset:
    array = _member(group, path)
    if not isinstance(array, h5py.Dataset) or array.external or array.is_virtual:
        raise ValueError(f"{array.name} is not an array within the file")
    return array


def _read(array: h5py.Dataset, shape: tuple[int, ...]) -> np.ndarray:
    if array.shape != shape:
        raise ValueError(f"{array.name} has the shape {array.shape}, not {shape}")
    return array[()]


def _frames(array: h5py.Dataset, part: ArraySpec, steps: int) -> np.ndarray:
    """Minari stores images as JPEG unless it is told otherwise."""
    if len(part.shape) > 1 and array.ndim <= 2 and len(array) == steps + 1:
        import imageio.v3 as imageio

        pictures = [imageio.imread(data.tobytes(), extension=".jpg", plugin="pillow") for data in array]
        return np.reshape(pictures, (steps + 1, *part.shape))
    return _read(array, (steps + 1, *part.shape)).astype(part.dtype, copy=False)
