"""The report's curves. They hold none of a user's text: the page has the legend."""

import io
from collections.abc import Sequence

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from scipy.ndimage import uniform_filter1d

from jaxcade.experiments.report.results import Group
from jaxcade.experiments.report.statistics import mean_of
from jaxcade.experiments.run.curve import score_panels

_POINTS = 150
_COLOURS = [to_hex(colormaps["tab20"](index)) for index in (*range(0, 20, 2), *range(1, 20, 2))]


def colour(index: int) -> str:
    return _COLOURS[index % len(_COLOURS)]


def draw_curves(groups: Sequence[Group], colours: dict[str, str]) -> bytes:
    """An SVG of each seed, and of their mean for as long as all of them ran."""
    figure = Figure(figsize=(10, 3.6), layout="constrained")
    for column, axes, unit in score_panels(figure):
        for label, results in groups:
            curves = [each for result in results if len(each := result.scores.recent_means())]
            if not curves:
                continue
            for curve in curves if len(curves) > 1 else ():
                x = np.linspace(curve[0, column], curve[-1, column], _POINTS)
                axes.plot(x / unit, _at(x, curve, column), color=colours[label], linewidth=0.6, alpha=0.5)
            start, end = max(each[0, column] for each in curves), min(each[-1, column] for each in curves)
            x = np.linspace(start, end, _POINTS * (start <= end))
            mean, interval = mean_of(np.array([_at(x, curve, column) for curve in curves]))
            axes.plot(x / unit, mean, color=colours[label], linewidth=2, marker="o" * bool(start == end))
            if interval is not None:
                axes.fill_between(x / unit, *interval, color=colours[label], alpha=0.15, linewidth=0)
        axes.set_xlim(0)
    picture = io.BytesIO()
    figure.savefig(picture, format="svg", metadata={"Date": None, "Creator": None})
    return picture.getvalue()


def _at(x: np.ndarray, curve: np.ndarray, column: int) -> np.ndarray:
    """Where many games fall between two points, they are averaged and not skipped."""
    return np.interp(x, curve[:, column], uniform_filter1d(curve[:, 2], 1 + len(curve) // _POINTS))
