"""Rewrites the tables and the curves of docs/results.md from the run folders that `results.py` leaves."""

import argparse
import json
import math
import re
from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter
from results import EVALUATION, TABLES, Row

from jaxcade.experiments.report.results import Result

PAGE = Path(__file__).parents[1] / "docs" / "results.md"
COLUMNS = "`jaxcade train`", "Seed", "Cores", "Steps", "Seconds", "Training", "Evaluation", "Published"
PANELS_ACROSS = 3


def table(name: str, runs: dict[Row, list[Result]]) -> str:
    lines, machines = [COLUMNS, ["---"] * len(COLUMNS)], set()
    for row, results in runs.items():
        for result in results:
            evaluation = json.loads((result.path / EVALUATION).read_text())
            machines.add(evaluation["machine"])
            command, published = (f"`{row.command}`", row.published) if result is results[0] else ("", "")
            lines.append([command, result.seed, evaluation["cores"], *figures(result, evaluation), published])
    text = "".join(f"| {' | '.join(map(str, line))} |\n" for line in lines)
    return f"{text}\n![Score against steps](pictures/{name}.png)\n\nOn {'; '.join(sorted(machines))}.\n"


def figures(result: Result, evaluation: dict) -> list[str]:
    steps, seconds = result.scores.reached
    training = "" if result.training_score is None else f"{result.training_score:,.1f}"
    low, high = evaluation["interval"]
    return [f"{steps:,.0f}", f"{seconds:,.0f}", training, f"**{evaluation['mean']:,.1f}** ± {(high - low) / 2:,.1f}"]


def draw(runs: dict[Row, list[Result]], path: Path) -> None:
    down, across = math.ceil(len(runs) / PANELS_ACROSS), min(len(runs), PANELS_ACROSS)
    figure = Figure(figsize=(max(6, 3 * across), max(3, 2.4 * down)), layout="constrained")
    for index, (row, results) in enumerate(runs.items()):
        axes = figure.add_subplot(down, across, index + 1, xlabel="steps")
        for result in results:
            is_offline = "dataset" in result.settings
            steps, _, scores = (result.scores.evaluations if is_offline else result.scores.recent_means()).T
            axes.plot(steps, scores, "o-" if is_offline else "-", linewidth=1, label=f"seed {result.seed}")
        axes.set_title(" on ".join(row.command.split()[:2]), fontsize=10)
        axes.set_xlim(0)
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
        axes.grid(alpha=0.3)
        if len(results) > 1:
            axes.legend(fontsize=8)
    path.parent.mkdir(exist_ok=True)
    figure.savefig(path, dpi=100)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds the run folders")
    parser.add_argument("--page", type=Path, default=PAGE)
    options = parser.parse_args()
    page = options.page.read_text("utf-8")
    for name, rows in TABLES.items():
        folders = {row: row.folders(options.folder) for row in rows}
        if missing := [each.name for row in rows for each in folders[row] if not (each / EVALUATION).exists()]:
            print(f"The table `{name}` stays as it is: {', '.join(missing)} would have to be run first.")
            continue
        runs = {row: list(map(Result.read, each)) for row, each in folders.items()}
        start, end = re.search(f"<!-- {name} -->\n(.*?)<!-- end -->", page, re.DOTALL).span(1)
        page = page[:start] + table(name, runs) + page[end:]
        draw(runs, options.page.with_name("pictures") / f"{name}.png")
    options.page.write_text(page, "utf-8")


if __name__ == "__main__":
    main()
