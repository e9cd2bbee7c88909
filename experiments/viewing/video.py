"""Films a game as a GIF or an MP4."""

import os
import sys
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np

from jaxcade.experiments.commands.mistakes import check_destination
from jaxcade.networks.files.atomic import write_atomically

MAX_BYTES = 600_000_000
"""A video holds at most this many bytes of pictures in memory, which is about 6,000 Atari steps."""
_STEPS_PER_SECOND = 15
_SMALLEST_SIDE = 160
_FORMATS: dict[str, dict[str, Any]] = {
    ".gif": {"duration": 1000 / _STEPS_PER_SECOND, "loop": 0},
    ".mp4": {
        "plugin": "FFMPEG",
        "fps": _STEPS_PER_SECOND,
        # Doubled, as H.264 stores colour at half the size and needs even sides.
        "output_params": ["-vf", "scale=2*iw:2*ih:flags=neighbor"],
        "macro_block_size": 1,
    },
}


class Video:
    def __init__(self, path: Path) -> None:
        self._path, self._format = path, path.suffix.lower()
        if self._format not in _FORMATS:
            raise ValueError(f"--video must end in .gif or .mp4, not {path.name!r}")
        check_destination("--video", path)
        self._pictures: list[np.ndarray] = []
        self._is_cut = False

    def add(self, picture: np.ndarray) -> None:
        picture = zoomed(picture)
        self._is_cut = (len(self._pictures) + 1) * picture.nbytes > MAX_BYTES
        if not self._is_cut:
            self._pictures.append(picture)

    def write(self) -> None:
        write_atomically(self._path, encoded(self._pictures, self._format))
        if self._is_cut:
            print(f"{self._path} shows only the first {len(self._pictures):,} steps", file=sys.stderr)


# Or ffmpeg is started by a fork, in which the threads of the Unity wrappers' gRPC crash.
@mock.patch.dict(os.environ, IMAGEIO_FFMPEG_NO_PREVENT_SIGINT="1")
def encoded(pictures: list[np.ndarray], suffix: str) -> bytes:
    import imageio.v3 as imageio  # most runs make no video

    return imageio.imwrite("<bytes>", pictures, extension=suffix, **_FORMATS[suffix])


def zoomed(picture: np.ndarray) -> np.ndarray:
    factor = -(-_SMALLEST_SIDE // max(picture.shape[:2]))
    return picture.repeat(factor, 0).repeat(factor, 1)
