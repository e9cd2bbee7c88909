"""Draws a run's learning curve from its logs."""

import csv
import io
import json
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from experiments.logs import EPISODES, METRICS
from experiments.run_folder import CURVE
from handlers.loop import RECENT_GAMES
from networks.atomic import write_atomically

_MAX_DOTS = 5_000


def draw_curve(run: Path, title: str) -> None:
    with (run / EPISODES).open() as file:
        games = np.array(list(csv.reader(file))[1:], float).reshape(-1, 4)
    lines = map(json.loads, (run / METRICS).read_text().splitlines())
    tests = np.array([[m["step"], m["seconds"], m["eval_score"]] for m in lines if "eval_score" in m]).reshape(-1, 3)

    figure = Figure(figsize=(10, 4), layout="constrained")
    figure.suptitle(title, parse_math=False, fontsize=10)
    panels = figure.subplots(1, 2, sharey=True)
    dots = games[:: 1 + len(games) // _MAX_DOTS]
    for column, (axes, label, unit) in enumerate(zip(panels, ("steps", "minutes"), (1, 60), strict=True)):
        axes.plot(dots[:, column] / unit, dots[:, 2], ".", color="C0", alpha=0.3, label="one game")
        axes.plot(
            games[:, column] / unit,
            _recent_means(games[:, 2]),
            color="C0",
            label=f"last {RECENT_GAMES} games",
        )
        if len(tests):
            axes.plot(tests[:, column] / unit, tests[:, 2], "o-", color="C1", label="evaluation")
        axes.set(xlabel=label, xlim=(0, None))
        axes.grid(alpha=0.3)
    panels[0].set_ylabel("score")
    panels[0].xaxis.set_major_formatter(EngFormatter(sep=""))
    panels[0].legend(loc="upper left", title=None if len(games) else "no game has ended yet")
    picture = io.BytesIO()
    figure.savefig(picture, format="png", dpi=110)
    write_atomically(run / CURVE, picture.getvalue())


def _recent_means(scores: np.ndarray) -> np.ndarray:
    totals = np.concatenate([[0], scores.cumsum()])
    ends = np.arange(1, len(totals))
    starts = np.maximum(ends - RECENT_GAMES, 0)
    return (totals[ends] - totals[starts]) / (ends - starts)
