"""Draws a run's learning curve from its logs."""

import io
import textwrap
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from jaxcade.experiments.run.folder import CURVE
from jaxcade.experiments.run.logged_scores import sample_scores
from jaxcade.handlers import Evaluation
from jaxcade.handlers.loops.base import RECENT_GAMES
from jaxcade.networks.files.atomic import write_atomically

_MAX_DOTS = 5_000
_TITLE_LETTERS = 120


class Clock(NamedTuple):
    """A clock is the horizontal axis that a curve is drawn against."""

    name: str
    column: int
    """The clock's readings are in this column of the arrays in `Scores`."""
    unit: int

    def label(self, axes: Axes) -> None:
        axes.set_xlabel(self.name)
        if self.unit == 1:
            axes.xaxis.set_major_formatter(EngFormatter(sep=""))


STEPS, MINUTES = Clock("steps", 0, 1), Clock("minutes", 1, 60)


class Picture(Figure):
    """This figure shows itself in a notebook, whether or not pyplot has been imported."""

    def png(self) -> bytes:
        self.savefig(file := io.BytesIO(), format="png", dpi=110, pil_kwargs={"compress_level": 1})
        return file.getvalue()

    _repr_png_ = png


def draw_curve(run: Path, title: str, has_training_games: bool) -> None:
    write_atomically(run / CURVE, curve_figure(run, title, has_training_games).png())


def curve_figure(run: Path, title: str, has_training_games: bool) -> Picture:
    games, means, tests = sample_scores(run)
    dots = games[:: 1 + len(games) // _MAX_DOTS]
    figure = Picture(figsize=(10, 4.4))
    figure.subplots_adjust(0.08, 0.22, 0.98, 0.91, wspace=0.06)  # a computed layout doubles the time, for each seed
    figure.suptitle(textwrap.fill(title, _TITLE_LETTERS, max_lines=2), parse_math=False, fontsize=10)
    for clock, axes in zip((STEPS, MINUTES), figure.subplots(1, 2, sharey=True), strict=True):
        column, unit, kind = clock.column, clock.unit, "training" if has_training_games else "evaluation"
        axes.plot(dots[:, column] / unit, dots[:, 2], ".", color="C0", alpha=0.3, label=f"one {kind} game")
        if has_training_games:
            axes.plot(means[:, column] / unit, means[:, 2], color="C0", label=f"last {RECENT_GAMES} training games")
        if len(tests):
            axes.plot(tests[:, column] / unit, tests[:, 2], "o-", color="C1", label="evaluation")
        clock.label(axes)
        axes.grid(alpha=0.3)
        axes.set_xlim(0)
    figure.axes[0].set_ylabel("score")
    if labels := figure.axes[0].yaxis.get_tightbbox():
        figure.subplots_adjust(left=max(0.08, 0.09 - labels.x0 / figure.bbox.width))
    note = None if len(dots) else "no game has ended yet"
    figure.legend(*axes.get_legend_handles_labels(), loc="lower center", ncols=3, frameon=False, title=note)
    return figure


def kept_figure(title: str, evaluations: Mapping[int, Evaluation]) -> Picture:
    """Draws the scores of a run's kept weights, with their 95% intervals."""
    figure = Picture(figsize=(6, 4), layout="constrained")
    axes, intervals = figure.subplots(), [each.interval or (each.mean,) * 2 for each in evaluations.values()]
    axes.plot(list(evaluations), [each.mean for each in evaluations.values()], "o-", color="C1")
    lows, highs = zip(*intervals, strict=True)
    axes.fill_between(list(evaluations), lows, highs, color="C1", alpha=0.2, linewidth=0)
    axes.set_title(textwrap.fill(title, _TITLE_LETTERS // 2, max_lines=2), parse_math=False, fontsize=10)
    STEPS.label(axes)
    axes.set(ylabel="evaluation score", xlim=(0, None))
    axes.grid(alpha=0.3)
    return figure
