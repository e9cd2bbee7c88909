"""A run's numbers for TensorBoard.

tensorboardX's own writer has a thread that dies on a full disk, and then blocks the run for ever. It also takes longer
to encode a game than the compiled loop takes to play it, so games are encoded here, many at once.
"""

import struct
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np

_NAME = "events.out.tfevents.{}.jaxcade"
_STEP_BYTES = 8

Game = tuple[float, float, float, float]
"""A game is logged as its step, seconds, score and length."""


class Events:
    """`Events` writes the folder's event file, which it starts anew at `seconds` into the run."""

    def __init__(self, folder: Path, seconds: float) -> None:
        with _hidden("torch"):  # tensorboardX imports it wherever it is installed, which takes seconds and 500 MB
            from tensorboardX.crc32c import CRC_TABLE
            from tensorboardX.proto.event_pb2 import Event
            from tensorboardX.record_writer import masked_crc32c

        for old in folder.glob(_NAME.format("*")):
            old.unlink()
        self._event, self._checksum, self._crc_table = Event, masked_crc32c, np.array(CRC_TABLE, np.uint32)
        self._origin = time.time() - seconds
        self._games: list[Game] = []
        self._file = (folder / _NAME.format(time.time_ns())).open("wb")
        self._write(wall_time=self._origin, file_version="brain.Event:2")
        self._write(wall_time=self._origin, session_log={"status": "START"})

    def add_games(self, games: list[Game]) -> None:
        """Queues games, to be written with the next metrics."""
        self._games += games

    def add_metrics(self, row: Mapping[str, float | None]) -> None:
        self._write_games()
        names = [name for name in row if name not in ("step", "seconds") and isinstance(row[name], int | float)]
        summary = {"value": [{"tag": f"train/{name}", "simple_value": row[name]} for name in names]}
        self._write(wall_time=self._origin + (row["seconds"] or 0), step=int(row["step"] or 0), summary=summary)
        self._file.flush()

    def close(self) -> None:
        with suppress(OSError), self._file:  # a full disk has been reported already
            self._write_games()

    def _write(self, **fields: object) -> None:
        data = self._event(**fields).SerializeToString()
        self._file.write(self._header(len(data)) + data + struct.pack("<I", self._checksum(data)))

    def _header(self, size: int) -> bytes:
        length = struct.pack("<Q", size)
        return length + struct.pack("<I", self._checksum(length))

    def _write_games(self) -> None:
        """Writes the queued games, as the rows of one array of bytes.

        Each is an `Event` of the same size, as a varint may be padded.
        """
        if not self._games:
            return
        (step, seconds, score, length), self._games = np.array(self._games).T, []
        digits = step.astype(np.int64)[:, None] >> 7 * np.arange(_STEP_BYTES) & 0x7F
        digits[:, :-1] |= 0x80
        values = _joined(*_scalar(b"episode/score", score), *_scalar(b"episode/length", length))
        times = (self._origin + seconds).astype("<f8")
        events = _joined(b"\x09", times, b"\x10", digits.astype(np.uint8), bytes([0x2A, values.shape[1]]), values)
        self._file.write(_joined(self._header(events.shape[1]), events, self._checksums(events)).tobytes())

    def _checksums(self, rows: np.ndarray) -> np.ndarray:
        """Returns the `masked_crc32c` of each row."""
        crc = np.full(len(rows), 0xFFFFFFFF, np.uint32)
        for column in rows.T:
            crc = self._crc_table[crc.astype(np.uint8) ^ column] ^ crc >> 8
        return ((~crc >> 15 | ~crc << 17) + np.uint32(0xA282EAD8)).astype("<u4")


def _scalar(tag: bytes, values: np.ndarray) -> tuple[bytes, np.ndarray]:
    """Returns the columns that encode a `Summary.Value` with its `tag` and `simple_value`."""
    return bytes([0x0A, len(tag) + 7, 0x0A, len(tag), *tag, 0x15]), values.astype("<f4")


def _joined(*columns: bytes | np.ndarray) -> np.ndarray:
    """Joins the columns into a row of bytes for each of the arrays' rows. Plain bytes are the same in every row."""
    count = next(len(each) for each in columns if isinstance(each, np.ndarray))
    data = (each * count if isinstance(each, bytes) else each.tobytes() for each in columns)
    return np.hstack([np.frombuffer(each, np.uint8).reshape(count, -1) for each in data])


@contextmanager
def _hidden(module: str) -> Iterator[None]:
    """Makes importing the module fail within this context, unless it is loaded already."""
    sys.modules.setdefault(module, None)  # type: ignore[arg-type]
    try:
        yield
    finally:
        if sys.modules.get(module) is None:
            sys.modules.pop(module, None)
