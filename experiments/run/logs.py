"""A run's logs. They are appended to row by row, and cut back to a step when the run resumes."""

import json
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from jaxcade.experiments.run.events import Events
from jaxcade.experiments.run.folder import EPISODES, METRICS
from jaxcade.networks.files.atomic import write_atomically

_COLUMNS = ("step", "seconds", "score", "length")
_HEADER = ",".join(_COLUMNS)

Row = dict[str, Any]


class Logs:
    """Opens a folder's logs with only the rows up to `step`, which a saved state vouches for."""

    def __init__(self, folder: Path, step: int) -> None:
        games = rows_up_to(folder / EPISODES, step, parse_game)
        metrics = rows_up_to(folder / METRICS, step, json.loads)
        self._episodes = _TextLog(folder / EPISODES, [_HEADER, *(line for line, _ in games)])
        self._metrics = _TextLog(folder / METRICS, [line for line, _ in metrics])
        self._events = Events(folder, max((row["seconds"] for _, row in games[-1:] + metrics[-1:]), default=0))
        self._events.add_games([(row["step"], row["seconds"], row["score"], row["length"]) for _, row in games])
        for _, row in metrics:
            self._events.add_metrics(row)

    def add_episodes(self, episodes: Sequence[tuple[int, float, int]], seconds: float) -> None:
        """Each is a step, a score and a length."""
        if episodes:
            time = f"{seconds:.2f}"
            self._episodes.append("\n".join(f"{step},{time},{score:.10g},{length}" for step, score, length in episodes))
            self._events.add_games([(step, seconds, score, length) for step, score, length in episodes])

    def add_metrics(self, metrics: Row) -> None:
        self._metrics.append(json.dumps(metrics))
        self._events.add_metrics(metrics)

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

    def append(self, rows: str) -> None:
        """Writes them whole or not at all."""
        data, size = f"{rows}\n".encode(), self.file.tell()
        try:
            while data:
                data = data[self.file.write(data) :]
        except OSError as error:
            self.file.truncate(size)
            raise OSError(error.errno, error.strerror or str(error), self.file.name) from error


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
