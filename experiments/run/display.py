"""Training progress: a bar on a terminal, a bar and a live curve in a notebook, and plain lines anywhere else."""

import html
import math
import sys
import time
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from datetime import timedelta
from statistics import fmean
from typing import Any, Self

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn

from jaxcade.experiments.run.config import RunSettings
from jaxcade.handlers.scores import spell_score

_TRAINING_PER_DRAWING = 15
_SPEED_SECONDS = 20.0


class _Lines:
    seconds_between = 10.0

    def update(self, text: str, seconds: float, total: float | None) -> None:
        print(text, file=sys.stderr, flush=True)

    def close(self) -> None:
        pass


class _Bar:
    seconds_between = 0.25

    def __init__(self) -> None:
        columns = BarColumn(bar_width=None), TextColumn("{task.description}", markup=False)
        self._bar = Progress(*columns, console=Console(stderr=True), auto_refresh=False, expand=True)
        self._task = self._bar.add_task("starting", total=None)
        self._bar.start()

    def update(self, text: str, seconds: float, total: float | None) -> None:
        self._bar.update(self._task, description=text, completed=seconds, total=total, refresh=True)

    def close(self) -> None:
        self._bar.stop()


class _Notebook:
    seconds_between = 0.5

    def __init__(self, figure: Callable[[], Any]) -> None:
        from IPython.display import display

        self._figure, self._next_drawing = figure, 0.0
        self._bar, self._curve = (display({"text/plain": ""}, raw=True, display_id=True) for _ in range(2))

    def update(self, text: str, seconds: float, total: float | None) -> None:
        share = f' value="{seconds / total:.3f}"' if total else ""
        page = f'<progress{share} style="width: 16em"></progress> <code>{html.escape(text)}</code>'
        self._bar.update({"text/html": page, "text/plain": text}, raw=True)
        if (began := time.monotonic()) >= self._next_drawing:
            self._curve.update(self._figure())
            self._next_drawing = began + _TRAINING_PER_DRAWING * (time.monotonic() - began)

    def close(self) -> None:
        self._curve.update(self._figure())


def _is_in_a_notebook() -> bool:
    return "IPython" in sys.modules and hasattr(sys.modules["IPython"].get_ipython(), "kernel")


class Display:
    """A display shows how a run is getting on. `figure` draws its curve."""

    def __init__(self, run: RunSettings, figure: Callable[[], Any]) -> None:
        self._run = run
        self._history: deque[tuple[int, float]] = deque()
        self._next_at = 0.0
        self._view = _Notebook(figure) if _is_in_a_notebook() else _Bar() if sys.stderr.isatty() else _Lines()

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
        self._next_at = seconds + self._view.seconds_between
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
        with _unheard():
            self._view.update(text, seconds, None if left == math.inf else seconds + left)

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
        return self

    def __exit__(self, *_: object) -> None:
        with _unheard():
            self._view.close()


def _unheard() -> suppress:
    """Returns a context that ignores OSError, as a closed pipe or terminal must not keep a run from saving."""
    return suppress(OSError)


def _figure(value: float | str) -> str:
    return value if isinstance(value, str) else f"{value:.1f}"


def _clock(seconds: float) -> str:
    return "?" if seconds > 1e9 else str(timedelta(seconds=round(seconds))).removeprefix("0:")
