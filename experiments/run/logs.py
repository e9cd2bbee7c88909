"""A run's logs. They are appended to row by row, and cut back to a step when the run resumes."""

import json
import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from jaxcade.experiments.run.folder import EPISODES, METRICS
from jaxcade.networks.files.atomic import write_atomically

_COLUMNS = ("step", "seconds", "score", "length")
_HEADER = ",".join(_COLUMNS)
_EVENTS = "events.out.tfevents.{}.jaxcade"

Row = dict[str, Any]


class Logs:
    """Opens a folder's logs with only the rows up to `step`, which a saved state vouches for."""

    def __init__(self, folder: Path, step: int) -> None:
        games = rows_up_to(folder / EPISODES, step, parse_game)
        metrics = rows_up_to(folder / METRICS, step, json.loads)
        self._episodes = _TextLog(folder / EPISODES, [_HEADER, *(line for line, _ in games)])
        self._metrics = _TextLog(folder / METRICS, [line for line, _ in metrics])
        rows = [("episode", row) for _, row in games] + [("train", row) for _, row in metrics]
        self._events = _Events(folder, sorted(rows, key=lambda each: each[1]["step"]))

    def add_episode(self, step: int, seconds: float, score: float, length: int) -> None:
        line = f"{step},{seconds:.2f},{score:.10g},{length}"
        self._episodes.append(line)
        self._events.add("episode", parse_game(line))

    def add_metrics(self, metrics: Row) -> None:
        self._metrics.append(json.dumps(metrics))
        self._events.add("train", metrics)
        self._events.flush()

    def sync(self) -> None:
        """Comes before each saved state, so that no state is ahead of its logs after a power cut."""
        for log in self._episodes, self._metrics:
            os.fsync(log.file.fileno())

    def close(self) -> None:
        self._episodes.file.close()
        self._metrics.file.close()
        self._events.close()


class _TextLog:
    def __init__(self, path: Path, lines: list[str]) -> None:
        write_atomically(path, "".join(f"{line}\n" for line in lines).encode())
        self.file = path.open("ab", buffering=0)

    def append(self, line: str) -> None:
        """Writes the whole row or none of it."""
        data, size = f"{line}\n".encode(), self.file.tell()
        try:
            while data:
                data = data[self.file.write(data) :]
        except OSError as error:
            self.file.truncate(size)
            raise OSError(error.errno, error.strerror or str(error), self.file.name) from error


class _Events:
    """The same numbers for TensorBoard, written anew from the logs on each start.

    tensorboardX's own writer has a thread that dies on a full disk, and then blocks the run for ever.
    """

    def __init__(self, folder: Path, rows: list[tuple[str, Row]]) -> None:
        with _hidden("torch"):  # tensorboardX imports it wherever it is installed, which takes seconds and 500 MB
            from tensorboardX.proto.event_pb2 import Event
            from tensorboardX.record_writer import RecordWriter

        for old in folder.glob(_EVENTS.format("*")):
            old.unlink()
        self._event = Event
        self._origin = time.time() - (rows[-1][1]["seconds"] if rows else 0)
        # Absolute, as tensorboardX takes a name with a colon for a cloud address.
        self._writer = RecordWriter(str(folder.absolute() / _EVENTS.format(time.time_ns())))
        self._writer.write(Event(wall_time=self._origin, file_version="brain.Event:2").SerializeToString())
        self._writer.write(Event(wall_time=self._origin, session_log={"status": "START"}).SerializeToString())
        for group, row in rows:
            self.add(group, row)

    def add(self, group: str, row: Row) -> None:
        names = [name for name in row if name not in ("step", "seconds") and isinstance(row[name], int | float)]
        summary = {"value": [{"tag": f"{group}/{name}", "simple_value": row[name]} for name in names]}
        event = self._event(wall_time=self._origin + row["seconds"], step=int(row["step"]), summary=summary)
        self._writer.write(event.SerializeToString())

    def flush(self) -> None:
        self._writer.flush()

    def close(self) -> None:
        with suppress(OSError):  # a full disk has been reported already
            self._writer.close()


@contextmanager
def _hidden(module: str) -> Iterator[None]:
    """Importing the module fails meanwhile, unless it is loaded already."""
    sys.modules.setdefault(module, None)  # type: ignore[arg-type]
    try:
        yield
    finally:
        if sys.modules[module] is None:
            del sys.modules[module]


def rows_up_to(path: Path, step: float, parse: Callable[[str], Row]) -> list[tuple[str, Row]]:
    """Each line with what it says. Only the last can be torn; another that cannot be read is damage."""
    lines = _lines(path) if path.exists() else []
    rows = []
    for index, line in enumerate(lines):
        try:
            row = parse(line)
            is_later = row["step"] > step
            float(row["seconds"])
        except (KeyError, RecursionError, TypeError, ValueError) as error:
            if index == len(lines) - 1:
                break
            raise ValueError(f"{path} is damaged at {line[:40]!r}; mend or remove that line") from error
        if is_later:
            break
        rows.append((line, row))
    return rows


def _lines(path: Path) -> list[str]:
    lines = path.read_text("utf-8-sig", errors="replace").splitlines()
    return [line for line in map(str.strip, lines) if line and line.lower() != _HEADER]


def parse_game(line: str) -> Row:
    return dict(zip(_COLUMNS, map(float, line.split(",")), strict=True))
