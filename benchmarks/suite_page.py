"""Adds the finished runs in a folder of `suite.py` to docs/suite.json, and rewrites the tables and the curves.

So runs from several machines add up, and a run folder need not be kept.
"""

import argparse
import json
import math
from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter
from printing import markdown, rewrite
from suite import outcome_of
from suite_scores import ANCHOR_STEPS, ANCHORS, SETS, WINDOW, Outcome, suite_score

from jaxcade.experiments.run.logged_scores import read_scores

DOCS = Path(__file__).parents[1] / "docs"
RECORD, PAGE, PICTURE = DOCS / "suite.json", DOCS / "recipe.md", DOCS / "pictures" / "suite.png"
PANELS_ACROSS = 3
SUITE_STEPS, ANCHOR_NAME = ANCHOR_STEPS[-1], "Dopamine's IQN, Impala network"

Record = dict[str, dict[str, dict]]
"""By recipe and game: a run's seed, its `Outcome`, and its score at 1M if it went further."""


def runs_in(folder: Path, seed: int) -> dict[str, dict]:
    runs = {}
    for game in ANCHORS:
        scores = read_scores(run := folder / f"{game}-{seed}")
        if steps := int(scores.reached[0] // WINDOW * WINDOW):
            earlier = {"earlier_score": outcome_of(run, game, SUITE_STEPS).score} if steps > SUITE_STEPS else {}
            runs[game] = {"seed": seed, **outcome_of(run, game, steps)._asdict(), **earlier}
    return runs


def outcome(run: dict) -> Outcome:
    return Outcome(*map(run.get, Outcome._fields))


def table(record: Record) -> str:
    lines = []
    for recipe, runs in record.items():
        for name, games in SETS.items():
            whole = {game: runs[game] for game in games if runs.get(game, {}).get("steps") == SUITE_STEPS}
            for game, run in whole.items():
                figures = f"{run['score']:,.1f}", f"{ANCHORS[game][-1]:,.1f}"
                lines.append(
                    [recipe, game, run["seed"], *figures, f"{outcome(run).share:.2f}", f"{outcome(run).fall:.0%}"]
                )
            if len(whole) == len(games):
                outcomes = list(map(outcome, whole.values()))
                totals = f"**{suite_score(outcomes):.2f}**", f"**{max(each.fall for each in outcomes):.0%}**"
                lines.append([recipe, f"**the {name} games**", "", "", "", *totals])
    return markdown(["Recipe", "Game", "Seed", "Score", "The anchor's", "Share", "Fall"], lines)


def longer_table(record: Record) -> str:
    lines = []
    for recipe, runs in record.items():
        for game, run in runs.items():
            if earlier := run.get("earlier_score"):
                scores = f"{earlier:,.1f}", f"{run['score']:,.1f}", f"**{run['score'] / earlier:.2f}**"
                lines.append([recipe, game, run["seed"], f"{run['steps']:,}", *scores, f"{outcome(run).fall:.0%}"])
    return markdown(["Recipe", "Game", "Seed", "Steps", "Score at 1M", "At the end", "Ratio", "Fall"], lines)


def draw(record: Record) -> None:
    """A panel for each game, and another for its longer runs. Each point stands amid the steps that it averages."""
    panels: dict[tuple[bool, int, str], list] = {}
    for colour, (recipe, runs) in enumerate(record.items()):
        for game, run in runs.items():
            place = run["steps"] > SUITE_STEPS, list(ANCHORS).index(game), game
            panels.setdefault(place, []).append((recipe.replace("`", ""), f"C{colour}", run["means"]))
    down = math.ceil(len(panels) / PANELS_ACROSS)
    figure, lines = Figure(figsize=(9, 0.4 + 2.3 * down), layout="constrained"), {}
    for index, ((*_, game), curves) in enumerate(sorted(panels.items())):
        end = max(SUITE_STEPS, *(len(means) * WINDOW for *_, means in curves))
        axes = figure.add_subplot(down, PANELS_ACROSS, index + 1, xlabel="steps", title=game, xlim=(0, end))
        middles = [steps - ANCHOR_STEPS[0] / 2 for steps in ANCHOR_STEPS]
        (lines[ANCHOR_NAME],) = axes.plot(middles, ANCHORS[game], "s--", color="grey", markersize=4)
        for recipe, colour, means in curves:
            points = [((window + 0.5) * WINDOW, mean) for window, mean in enumerate(means) if mean is not None]
            (lines[recipe],) = axes.plot(*zip(*points, strict=True), ".-", color=colour)
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
        axes.grid(alpha=0.3)
    figure.supylabel("mean training score", fontsize=10)
    figure.legend(lines.values(), lines.keys(), loc="outside upper center", ncols=4, frameon=False)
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
    rewrite(PAGE, "longer", longer_table(record))
    draw(record)


if __name__ == "__main__":
    main()
