"""Training progress on standard error: a bar on a terminal, and plain lines anywhere else."""

import math
import sys
from collections import deque
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import timedelta
from statistics import fmean
from typing import Self

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn

from jaxcade.experiments.run.config import RunSettings
from jaxcade.handlers.scores import spell_score

_BAR_SECONDS, _LINE_SECONDS = 0.25, 10.0
_SPEED_SECONDS = 20.0


class Display:
    def __init__(self, run: RunSettings) -> None:
        self._run = run
        self._history: deque[tuple[int, float]] = deque()
        self._next_at = 0.0
        self._bar = None
        if sys.stderr.isatty():
            columns = BarColumn(bar_width=None), TextColumn("{task.description}", markup=False)
            self._bar = Progress(*columns, console=Console(stderr=True), auto_refresh=False, expand=True)
            self._task = self._bar.add_task("starting", total=None)

    def show(
        self,
        step: int,
        seconds: float,
        scores: Sequence[float],
        figures: Mapping[str, float | str | None],
        *,
        final: bool = False,
    ) -> None:
        if seconds < self._next_at and not final:
            return
        self._next_at = seconds + (_BAR_SECONDS if self._bar else _LINE_SECONDS)
        speed = self._speed(step, seconds)
        left = 0 if final else self._seconds_left(step, seconds, speed)
        text = "  ".join(
            [
                f"step {step:,}",
                f"score {spell_score(fmean(scores))}" if scores else "score -",
                f"{speed:,.0f} steps/s" if speed else "- steps/s",
                *(f"{name} {_figure(value)}" for name, value in figures.items() if value is not None),
                f"time {_clock(seconds)}",
                f"left {'<' * (self._run.stop_at_score is not None and 0 < left < math.inf)}{_clock(left)}",
            ]
        )
        if self._bar:
            total = None if left == math.inf else seconds + left
            with _unheard():
                self._bar.update(self._task, description=text, completed=seconds, total=total, refresh=True)
        else:
            self.say(text)

    def say(self, text: str) -> None:
        """Prints a line to standard error. While the bar is up, rich moves the line above it."""
        with _unheard():
            print(text, file=sys.stderr, flush=True)

    def _speed(self, step: int, seconds: float) -> float:
        self._history.append((step, seconds))
        while len(self._history) > 2 and seconds - self._history[1][1] > _SPEED_SECONDS:
            self._history.popleft()
        old_step, old_seconds = self._history[0]
        return (step - old_step) / (seconds - old_seconds) if seconds > old_seconds else 0.0

    def _seconds_left(self, step: int, seconds: float, speed: float) -> float:
        by_steps = (self._run.steps - step) / speed if self._run.steps and speed else math.inf
        by_time = self._run.minutes * 60 - seconds if self._run.minutes else math.inf
        return max(0, min(by_steps, by_time))

    def __enter__(self) -> Self:
        if self._bar:
            self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar:
            with _unheard():
                self._bar.stop()


def _unheard() -> suppress:
    """Returns a context that ignores OSError, as a closed pipe or terminal must not keep a run from saving."""
    return suppress(OSError)


def _figure(value: float | str) -> str:
    return value if isinstance(value, str) else f"{value:.1f}"


def _clock(seconds: float) -> str:
    return "?" if seconds > 1e9 else str(timedelta(seconds=round(seconds))).removeprefix("0:")
