"""Draws a replay's priorities."""

import os
import sys
from typing import Any

import numpy as np

_FILE = "priorities.png"
_MAX_DOTS = 5_000


def plot_priorities(priorities: np.ndarray, file: str | os.PathLike | None) -> None:
    from matplotlib.figure import Figure

    pyplot = None if file else _pyplot_with_windows()
    figure = (pyplot.figure if pyplot else Figure)(figsize=(10, 4), layout="constrained")
    _draw(figure, priorities)
    if pyplot:
        pyplot.show()
        return
    figure.savefig(os.path.expanduser(file or _FILE), dpi=110)
    if not file:
        print(f"There is no display, so the priorities are in {_FILE}", file=sys.stderr)


def _pyplot_with_windows() -> Any:
    from matplotlib import pyplot
    from matplotlib.backends import BackendFilter, backend_registry

    return (
        None if pyplot.get_backend().lower() in backend_registry.list_builtin(BackendFilter.NON_INTERACTIVE) else pyplot
    )


def _draw(figure: Any, priorities: np.ndarray) -> None:
    slots, unseen = np.flatnonzero((priorities > 0) & (priorities < np.inf)), int(np.isinf(priorities).sum())
    figure.suptitle(f"{len(slots):,} priorities" + (f", and {unseen:,} infinite ones" if unseen else ""), fontsize=10)
    by_slot, by_rank = figure.subplots(1, 2, sharey=True)
    dots = slots[:: 1 + len(slots) // _MAX_DOTS]
    by_slot.plot(dots, priorities[dots], ".", markersize=3, alpha=0.5)
    by_slot.set(xlabel="slot", ylabel="priority", yscale="log" if len(slots) else "linear")
    by_rank.plot(np.linspace(0, 100, len(slots)), np.sort(priorities[slots])[::-1])
    by_rank.set(xlabel="share of the entries with a higher priority (%)")
    for axes in by_slot, by_rank:
        axes.grid(alpha=0.3)
