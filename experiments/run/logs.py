"""A run's logs. They are appended to row by row, and cut back to a step when the run resumes."""

import csv
import io
import json
import logging
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from jaxcade.experiments.run.events import Events, Game
from jaxcade.experiments.run.folder import EPISODES, METRICS
from jaxcade.experiments.run.log_rows import COLUMNS, Row, read_games, read_metrics
from jaxcade.networks.files.atomic import write_atomically

_TICK = 1e-6


class Logs:
    """`Logs` opens a folder's logs with only the rows up to `step`, which a saved state vouches for.

    `least_rows` says how many each file had by then.
    """

    def __init__(self, folder: Path, step: int, least_rows: dict[str, int] | None = None) -> None:
        games = [row for row in read_games(folder / EPISODES) if row["step"] <= step]
        metrics = [row for row in read_metrics(folder / METRICS) if row["step"] <= step]
        self.rows = {EPISODES: len(games), METRICS: len(metrics)}
        for name, count in (least_rows or {}).items():
            if self.rows[name] < count:
                message = (
                    "%s has lost rows: %d are left of %d or more. The run goes on, and its curves will have a hole"
                )
                logging.getLogger(__name__).warning(message, folder / name, self.rows[name], count)
        self._own_columns = [name for name in (games[0] if games else ()) if name not in COLUMNS]
        self._last_seconds = games[-1]["seconds"] if games else 0.0
        self._episodes = _TextLog(folder / EPISODES, _csv([[*COLUMNS, *self._own_columns], *map(self._cells, games)]))
        self._metrics = _TextLog(folder / METRICS, "".join(f"{json.dumps(row)}\n" for row in metrics))
        self._events = Events(folder, max((row["seconds"] for row in games[-1:] + metrics[-1:]), default=0))
        self._events.add_games([(row["step"], row["seconds"], row["score"], row["length"]) for row in games])
        for row in metrics:
            self._events.add_metrics(row)

    def add_episodes(self, episodes: Sequence[tuple[int, float, int]], seconds: float) -> None:
        """Logs episodes, each of which is a step, a score and a length.

        No two get the same time, so that no sort can lose their order.
        """
        if episodes:
            start = max(seconds, self._last_seconds + 2 * _TICK)
            games: list[Game] = [
                (step, start + at * _TICK, score, length) for at, (step, score, length) in enumerate(episodes)
            ]
            self._episodes.append("".join(f"{_line(*game)}{',' * len(self._own_columns)}\n" for game in games))
            self._events.add_games(games)
            self._last_seconds = games[-1][1]
            self.rows[EPISODES] += len(games)

    def add_metrics(self, metrics: Row) -> None:
        self._metrics.append(f"{json.dumps(metrics)}\n")
        self._events.add_metrics(metrics)
        self.rows[METRICS] += 1

    def sync(self) -> None:
        """Flushes the logs to disk before each saved state, so that no state is ahead of its logs after a power cut."""
        for log in self._episodes, self._metrics:
            os.fsync(log.file.fileno())

    def close(self) -> None:
        self._episodes.file.close()
        self._metrics.file.close()
        self._events.close()

    def _cells(self, game: Row) -> list[str]:
        return [*_line(*(game[name] for name in COLUMNS)).split(","), *(game[name] for name in self._own_columns)]


def _line(step: float, seconds: float, score: float, length: float) -> str:
    return f"{step:.0f},{seconds:.6f},{score:.10g},{length:.0f}"


def _csv(rows: list[list[Any]]) -> str:
    csv.writer(text := io.StringIO(), lineterminator="\n").writerows(rows)
    return text.getvalue()


class _TextLog:
    def __init__(self, path: Path, text: str) -> None:
        write_atomically(path, text.encode())
        self.file = path.open("ab", buffering=0)

    def append(self, rows: str) -> None:
        """Appends the rows to the file, either whole or not at all."""
        data, size = rows.encode(), self.file.tell()
        try:
            while data:
                data = data[self.file.write(data) :]
        except OSError as error:
            self.file.truncate(size)
            raise OSError(error.errno, error.strerror or str(error), self.file.name) from error
