"""Writes games as a dataset in Minari's layout, without loss and so that a kill spoils nothing."""

from __future__ import annotations

import io
import os
import shutil
import time
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import jax
import lazy_loader
import numpy as np

from jaxcade.envs.observations.wrapper_statistics import needs_normalizer
from jaxcade.envs.spec import EnvSpec
from jaxcade.handlers.loops.offline.conversion import Writing
from jaxcade.handlers.loops.offline.metadata import Metadata
from jaxcade.handlers.loops.offline.recording import DATA, METADATA, Recording
from jaxcade.handlers.loops.offline.storage import GAMES, hdf5_path
from jaxcade.handlers.process import locks
from jaxcade.handlers.rollout import Rollout
from jaxcade.networks.files.atomic import remove_partial_files, replacing, write_atomically

if TYPE_CHECKING:
    import h5py
else:
    h5py = lazy_loader.load("h5py")

_SAVE_SECONDS = 30
_CHUNK_BYTES = 2**20


class Recorder:
    """A recorder adds the games in the rollouts that it is given to the dataset in `folder`, or to a new one.

    Use it in a `with`. Finished games are saved every half minute; on leaving, unfinished ones are saved as cut.
    """

    def __init__(self, folder: str | os.PathLike, spec: EnvSpec) -> None:
        self.path, self._spec = Path(os.path.expanduser(folder)), spec
        self._data, self._metadata = self.path / DATA, Metadata.for_games_of(spec)
        if self.path.is_file():
            raise NotADirectoryError(f"{self.path} is a file; name a folder to record in")
        self._data.mkdir(parents=True, exist_ok=True)
        self._lock = locks.acquire(self.path / ".lock", f"another process is recording in {self.path}").lock
        try:
            self.lengths = self._earlier_lengths()
            """This lists the number of steps of each game in the dataset."""
        except BaseException:
            self._lock.release()
            raise
        remove_partial_files(self._data)
        self._open_games: dict[int, list[Rollout]] = defaultdict(list)
        self._writing = Writing(self._metadata)
        self._start_batch()

    def add(self, rollout: Rollout) -> None:
        for at in zip(*np.nonzero(rollout.valid), strict=True):
            step, lane = jax.tree.map(lambda part, at=at: part[at].copy(), rollout), int(at[1])
            if step.first:
                self._finish(lane)
            steps = self._open_games[lane]
            steps.append(step._replace(observation=None) if steps else step)  # it is the last step's successor
            if step.terminated or step.truncated:
                self._finish(lane)
        if time.monotonic() - self._saved_at >= _SAVE_SECONDS:
            self._save()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        try:
            for lane in list(self._open_games):
                self._finish(lane)
            self._save()
        finally:
            self._lock.release()

    def _earlier_lengths(self) -> list[int]:
        if not (self._data / GAMES).exists():
            return []
        earlier = Recording(self.path)
        if not earlier.spec:
            raise ValueError(f"{self.path} is another program's dataset; record in a new folder")
        earlier.check_fit(self._spec)
        old, new = _game(earlier.spec), _game(self._spec)
        if old and new and old != new:
            raise ValueError(f"{self.path} holds games of {old}, and these are of {new}; record in a new folder")
        if _view(earlier.spec) != _view(self._spec):
            raise ValueError(
                f"{self.path} holds games of {earlier.spec.protocol}, which are seen otherwise than those of "
                f"{self._spec.protocol}; record in a new folder"
            )
        self._metadata = earlier.metadata
        return earlier.lengths

    def _start_batch(self) -> None:
        """Starts a new batch, in which finished games wait in memory, compressed."""
        self._batch, self._saved_at = h5py.File(io.BytesIO(), "w"), time.monotonic()

    def _finish(self, lane: int) -> None:
        if steps := self._open_games.pop(lane, None):
            _write_game(self._batch, len(self.lengths), steps, self._writing)
            self.lengths.append(len(steps))

    def _save(self) -> None:
        """Adds the waiting games to a copy that replaces the file, as HDF5 cannot be appended to atomically."""
        games = self._data / GAMES
        if len(self._batch):
            if not games.exists():
                self._describe(0)
            with replacing(games) as partial:
                if games.exists():
                    shutil.copyfile(games, partial)
                with partial.open("r+b" if games.exists() else "w+b") as raw, h5py.File(raw, "a") as file:
                    for name in set(self._batch) - set(file):
                        self._batch.copy(name, file)
            self._describe(games.stat().st_size)
        self._batch.close()
        self._start_batch()

    def _describe(self, size: int) -> None:
        write_atomically(self._data / METADATA, self._metadata.dump(len(self.lengths), sum(self.lengths), size))


def _game(spec: EnvSpec) -> str:
    """Names the environment, however it was built. All arenas count as one, and an older file may not say."""
    if spec.id.startswith("gym:"):
        return spec.id.rpartition(":")[2]
    return "" if spec.arena or spec.atari else spec.id or spec.name


def _view(spec: EnvSpec) -> Any:
    """Returns what gives observations and actions their meaning. Other arenas or sticky actions may be mixed in."""
    atari = spec.atari and (spec.id, spec.atari.screen, spec.atari.frame_skip)
    arena, bounds = spec.arena and replace(spec.arena, time_rule="2019"), spec.controls and spec.spaces
    scaling = spec.wrapper_statistics if needs_normalizer(spec.wrapper_statistics or {}) else None
    return atari, arena, spec.options, spec.observation, spec.action_form, bounds and bounds["action"], scaling


def _write_game(file: h5py.File, index: int, steps: list[Rollout], writing: Writing) -> None:
    group = file.create_group(None)  # named only once it is whole, as Ctrl-C may come at any time
    game = jax.tree.map(lambda *each: np.stack(each), *(step._replace(observation=None) for step in steps))
    game = game._replace(observation=jax.tree.map(lambda part: part[None], steps[0].observation))
    for place, array in writing.arrays(game):
        rows = np.clip(_CHUNK_BYTES // array[:1].nbytes, 1, len(array))
        packing = {"chunks": (rows, *array.shape[1:]), "compression": "gzip"} if place[0] == "observations" else {}
        group.create_dataset(hdf5_path(place), data=array, **packing)
    group.attrs.update(id=index, total_steps=len(steps), rewards_sum=game.reward.sum(dtype=float))
    file[f"episode_{index}"] = group
