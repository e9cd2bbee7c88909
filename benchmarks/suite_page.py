"""Adds the finished runs in a folder of `suite.py` to docs/suite.json, and rewrites the table and the curves from that.

So runs from several machines add up, and a run folder need not be kept.
"""

import argparse
import json
import math
from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter
from printing import rewrite
from suite import outcome_of
from suite_scores import ANCHOR_STEPS, ANCHORS, SETS, WINDOW, Outcome, suite_score

from jaxcade.experiments.run.logged_scores import read_scores

DOCS = Path(__file__).parents[1] / "docs"
RECORD, PAGE, PICTURE = DOCS / "suite.json", DOCS / "recipe.md", DOCS / "pictures" / "suite.png"
PANELS_ACROSS = 3

Record = dict[str, dict[str, dict]]
"""By recipe and game: a run's seed, and the fields of its `Outcome`."""


def runs_in(folder: Path, seed: int) -> dict[str, dict]:
    runs = {}
    for game in ANCHORS:
        steps = read_scores(run := folder / f"{game}-{seed}").reached[0]
        if steps >= WINDOW:
            outcome = outcome_of(run, game, int(min(steps // WINDOW * WINDOW, ANCHOR_STEPS[-1])))
            runs[game] = {"seed": seed, **outcome._asdict()}
    return runs


def outcome(run: dict) -> Outcome:
    return Outcome(*map(run.get, Outcome._fields))


def table(record: Record) -> str:
    lines = [["Recipe", "Game", "Seed", "Score", "The anchor's", "Share", "Fall"], ["---"] * 7]
    for recipe, runs in record.items():
        for name, games in SETS.items():
            whole = {game: runs[game] for game in games if runs.get(game, {}).get("steps") == ANCHOR_STEPS[-1]}
            for game, run in whole.items():
                figures = f"{run['score']:,.1f}", f"{ANCHORS[game][-1]:,.1f}"
                lines.append(
                    [recipe, game, run["seed"], *figures, f"{outcome(run).share:.2f}", f"{outcome(run).fall:.0%}"]
                )
            if len(whole) == len(games):
                outcomes = list(map(outcome, whole.values()))
                totals = f"**{suite_score(outcomes):.2f}**", f"**{max(each.fall for each in outcomes):.0%}**"
                lines.append([recipe, f"**the {name} games**", "", "", "", *totals])
    return "".join(f"| {' | '.join(map(str, line))} |\n" for line in lines)


def draw(record: Record) -> None:
    games = [game for game in ANCHORS if any(game in runs for runs in record.values())]
    down = math.ceil(len(games) / PANELS_ACROSS)
    figure, lines = Figure(figsize=(9, 0.4 + 2.3 * down), layout="constrained"), {}
    for index, game in enumerate(games):
        axes = figure.add_subplot(
            down, PANELS_ACROSS, index + 1, xlabel="steps", title=game, xlim=(0, ANCHOR_STEPS[-1])
        )
        middles = [
            steps - ANCHOR_STEPS[0] / 2 for steps in ANCHOR_STEPS
        ]  # each point stands amid the steps it averages
        (lines["Dopamine's IQN, Impala network"],) = axes.plot(
            middles, ANCHORS[game], "s--", color="grey", markersize=4
        )
        for colour, (recipe, runs) in enumerate(record.items()):
            if means := runs.get(game, {}).get("means"):
                middles = [(window + 0.5) * WINDOW for window in range(len(means))]
                (lines[recipe.replace("`", "")],) = axes.plot(middles, means, ".-", color=f"C{colour}")
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
        axes.grid(alpha=0.3)
    figure.supylabel("mean training score", fontsize=10)
    figure.legend(lines.values(), lines.keys(), loc="outside upper center", ncols=len(lines), frameon=False)
    figure.savefig(PICTURE, dpi=100)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("recipe", help="what the table calls it")
    parser.add_argument("--seed", type=int, default=100)
    options = parser.parse_args()
    record: Record = json.loads(RECORD.read_text()) if RECORD.exists() else {}
    record.setdefault(options.recipe, {}).update(runs_in(options.folder, options.seed))
    RECORD.write_text(json.dumps(record).replace("}, ", "},\n") + "\n")
    rewrite(PAGE, "suite", table(record))
    draw(record)


if __name__ == "__main__":
    main()
