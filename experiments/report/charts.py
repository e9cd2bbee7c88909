"""The report's figures, each of a column's width and with a legend of its own."""

import io
import re
import textwrap
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import colormaps, rc_context
from matplotlib.axes import Axes
from matplotlib.colors import CenteredNorm
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter
from scipy.ndimage import uniform_filter1d

from jaxcade.experiments.report.statistics import Estimate, Games, mean_of, performance_profile
from jaxcade.experiments.run.curve import Clock

_POINTS = 150
_WIDTH, _HEIGHT, _LINE_HEIGHT = 5.0, 3.3, 0.19
_LINE_LETTERS, _MOST_LINES, _MOST_TICKS = 52, 3, 8
_COLOURS = [colormaps["tab20"](index) for index in (*range(0, 20, 2), *range(1, 20, 2))]
_DASHES = "-", "--", ":", "-."
_FILES = {"svg": {"Date": None, "Creator": None}, "pdf": {"CreationDate": None}}


class Charts:
    """`Charts` draws a report's figures, and gives each method the same look in all of them.

    Args:
        for_paper: Put each legend inside its plot, and give each environment its plain name.
        shows_seeds: Draw a thin line for each seed.
    """

    def __init__(self, methods: Sequence[str], for_paper: bool = False, shows_seeds: bool = True) -> None:
        self._for_paper, self._shows_seeds = for_paper, shows_seeds
        self._looks = {
            method: {"color": _COLOURS[index % len(_COLOURS)], "linestyle": _DASHES[index // len(_COLOURS) % 4]}
            for index, method in enumerate(methods)
        }

    def curves(self, env: str, methods: Mapping[str, list[np.ndarray]], clock: Clock, score: str) -> Figure:
        """Draws each seed's curve, and their mean for as long as all of them ran.

        A curve's rows are (step, seconds, score).
        """
        axes = self._axes(plain_name(env) if self._for_paper else env, list(methods))
        clock.label(axes)
        for method, seeds in methods.items():
            curves = [(each[:, clock.column] / clock.unit, each[:, 2]) for each in seeds]
            for times, scores in curves if len(curves) > 1 and self._shows_seeds else ():
                x = np.linspace(times[0], times[-1], _POINTS)
                axes.plot(x, _at(x, times, scores), **self._looks[method], linewidth=0.6, alpha=0.5)
            start, end = max(times[0] for times, _ in curves), min(times[-1] for times, _ in curves)
            x = np.linspace(start, end, _POINTS * (start <= end))
            self._draw(axes, method, x, mean_of(np.array([_at(x, *curve) for curve in curves])), is_point=start == end)
        axes.set_ylabel(_wrapped(score), parse_math=False)
        axes.set_xlim(0)
        return _figure_of(axes)

    def profiles(self, title: str, methods: Mapping[str, Games]) -> Figure:
        axes = self._axes(title, list(methods))
        scores = np.concatenate([seeds for games in methods.values() for seeds in games])
        margin = 0.03 * max(np.ptp(scores), 1)
        thresholds = np.linspace(min(scores.min(), 0) - margin, max(scores.max(), 1) + margin, 4 * _POINTS)
        for method, games in methods.items():
            self._draw(axes, method, thresholds, performance_profile(games, thresholds))
        axes.set(xlabel="human-normalised score", ylabel="share of runs above that score")
        return _figure_of(axes)

    def estimates(self, title: str, methods: Mapping[str, Estimate], measure: str) -> Figure:
        """Draws a dot and its interval for each method."""
        axes = self._axes(title, list(methods))
        for place, (method, (value, interval)) in enumerate(methods.items()):
            axes.plot(place, value, "o", color=self._looks[method]["color"])
            if interval is not None:
                axes.plot([place, place], interval, **self._looks[method], linewidth=2)
        axes.set(ylabel=measure, xticks=[], xlim=(-0.7, len(methods) - 0.3))
        return _figure_of(axes)

    def _draw(self, axes: Axes, method: str, x: np.ndarray, estimate: Estimate, is_point: bool = False) -> None:
        look = self._looks[method]
        axes.plot(x, estimate.value, **look, linewidth=2, marker="o" if is_point else "")
        if estimate.interval is not None:
            axes.fill_between(x, *estimate.interval, color=look["color"], alpha=0.15, linewidth=0)

    def _axes(self, title: str, methods: list[str]) -> Axes:
        names = [_wrapped(method) for method in methods]
        axes = _titled(title, 0 if self._for_paper else sum(name.count("\n") + 1 for name in names))
        axes.grid(alpha=0.3)
        keys = [Line2D([], [], **self._looks[method], linewidth=2) for method in methods]
        if self._for_paper:
            legend = axes.legend(keys, names, loc="best", edgecolor="none", fontsize=9, labelspacing=0.3)
        else:
            legend = axes.figure.legend(
                keys, names, loc="outside lower left", frameon=False, fontsize=9, labelspacing=0.3
            )
        for text in legend.get_texts():
            text.set_parse_math(False)
        return axes


def plain_name(env: str) -> str:
    """Returns an environment's name as a paper would print it, without its suite, its module or its folder."""
    *_, module, name = "", "", *re.sub(r"^<object |( #\w+)?>$", "", env).split(":")
    name = module.rpartition(".")[2] if env.startswith("python:") and name in ("make", "make_env") else Path(name).name
    return name.replace("_", " ").title() if name.islower() and not re.search(r"-v\d+$", name) else name


def draw_importances(shares: Mapping[str, float]) -> Figure:
    axes = _titled("Which settings mattered", 0)
    axes.barh(list(shares)[::-1], list(shares.values())[::-1])
    axes.set_xlabel("share of the importance")
    return _figure_of(axes)


def draw_trials(name: str, values: Sequence[Any], scores: Sequence[float], scale: str | None) -> Figure:
    """Draws each trial's score against one of its settings, which has a `scale` if it is a number."""
    axes = _titled(name, 0)
    axes.plot(values, scores, "o", alpha=0.7)
    if scale:
        axes.set_xscale(scale)
        transform = axes.xaxis.get_transform()
        low, high = transform.transform([min(values), max(values)])
        ticks = transform.inverted().transform(np.linspace(low, high, 5))
        axes.set_xticks(ticks, [f"{tick:.{4 if scale == 'logit' else 2}g}" for tick in ticks])
        axes.minorticks_off()
    for label in axes.get_xticklabels():
        label.set_parse_math(False)
    axes.set_ylabel("final score")
    axes.grid(alpha=0.3)
    return _figure_of(axes)


def draw_payoffs(title: str, joined: np.ndarray, payoffs: np.ndarray) -> Figure:
    axes, ticks = _titled(title, 2), np.arange(0, len(joined), 1 + len(joined) // _MOST_TICKS)
    picture = axes.imshow(payoffs, cmap=colormaps["RdBu"].with_extremes(bad="0.7"), norm=CenteredNorm())
    axes.figure.colorbar(picture, label="mean return of the row's policy")
    names = [*map(EngFormatter(places=1, sep=""), joined[ticks])]
    axes.set_yticks(ticks, names)
    axes.set_xticks(ticks, names, rotation=45)
    axes.set(ylabel="policy, by the step at which it joined", xlabel="opponent")
    return _figure_of(axes)


def encoded(figure: Figure, kind: str) -> bytes:
    """Returns the figure as an `svg` or a `pdf` file. Text stays text, which can be searched and edited."""
    file = io.BytesIO()
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "", "pdf.fonttype": 42}):
        figure.savefig(file, format=kind, metadata=_FILES[kind])
    return file.getvalue()


def _titled(title: str, lines_below: int) -> Axes:
    title = _wrapped(title)
    height = _HEIGHT + _LINE_HEIGHT * (lines_below + title.count("\n"))
    axes = Figure(figsize=(_WIDTH, height), layout="constrained").subplots()
    axes.set_title(title, parse_math=False, fontsize=10)
    return axes


def _figure_of(axes: Axes) -> Figure:
    assert isinstance(axes.figure, Figure)
    return axes.figure


def _wrapped(text: str) -> str:
    printable = "".join(letter if letter.isprintable() else " " for letter in text)
    return textwrap.fill(printable, _LINE_LETTERS, max_lines=_MOST_LINES, placeholder=" …")


def _at(x: np.ndarray, times: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Interpolates the scores at `x`. Where many games fall between two points, they are averaged and not skipped."""
    return np.interp(x, times, uniform_filter1d(scores, 1 + len(scores) // _POINTS))
