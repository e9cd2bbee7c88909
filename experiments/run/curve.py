"""Draws a run's learning curve from its logs."""

import io
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from jaxcade.experiments.run.folder import CURVE
from jaxcade.experiments.run.logged_scores import read_scores
from jaxcade.handlers.loop import RECENT_GAMES
from jaxcade.networks.files.atomic import write_atomically

_MAX_DOTS = 5_000


def draw_curve(run: Path, title: str) -> None:
    scores = read_scores(run)
    dots, means, tests = scores.games[:: 1 + len(scores.games) // _MAX_DOTS], scores.recent_means(), scores.evaluations
    figure = Figure(figsize=(10, 4))
    figure.subplots_adjust(0.08, 0.12, 0.98, 0.91, wspace=0.06)  # a computed layout doubles the time, for each seed
    figure.suptitle(title, parse_math=False, fontsize=10)
    for column, axes, unit in score_panels(figure):
        axes.plot(dots[:, column] / unit, dots[:, 2], ".", color="C0", alpha=0.3, label="one game")
        axes.plot(means[:, column] / unit, means[:, 2], color="C0", label=f"last {RECENT_GAMES} games")
        if len(tests):
            axes.plot(tests[:, column] / unit, tests[:, 2], "o-", color="C1", label="evaluation")
        axes.set_xlim(0)
    figure.axes[0].legend(loc="upper left", title=None if len(dots) else "no game has ended yet")
    picture = io.BytesIO()
    figure.savefig(picture, format="png", dpi=110, pil_kwargs={"compress_level": 1})
    write_atomically(run / CURVE, picture.getvalue())


def score_panels(figure: Figure) -> list[tuple[int, Axes, int]]:
    """Score against steps and against minutes. With each come its column of `Scores`, and what to divide that by."""
    steps, minutes = figure.subplots(1, 2, sharey=True)
    steps.set(xlabel="steps", ylabel="score")
    steps.xaxis.set_major_formatter(EngFormatter(sep=""))
    minutes.set(xlabel="minutes")
    for axes in steps, minutes:
        axes.grid(alpha=0.3)
    return [(0, steps, 1), (1, minutes, 60)]
