"""Trains a recipe on Atari games, one to a core, and prints their shares, the suite score and the worst fall.

What the folder already holds is resumed, so the command can be stopped, repeated, or given more steps. The recipe is
what `jaxcade train` takes, without the game:

    python benchmarks/suite.py runs/bins --recipe "dqn --bins 64" --games breakout boxing --steps 300000
"""

import argparse
import json
import os
import queue
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from suite_scores import ANCHOR_STEPS, ANCHORS, SETS, Outcome, suite_score

from jaxcade.experiments.run.folder import CONFIG
from jaxcade.experiments.run.logged_scores import read_scores

RECIPE = "recipe.json"
NO_EVALUATIONS = "--eval-every", "1000000000"


def run_folder(options: argparse.Namespace, game: str) -> Path:
    return options.folder.absolute() / f"{game}-{options.seed}"


def train(options: argparse.Namespace, game: str, cores: queue.SimpleQueue) -> None:
    run, (algorithm, *flags) = run_folder(options, game), shlex.split(options.recipe)
    if read_scores(run).reached[0] >= options.steps:
        return
    start = ["train", algorithm, game, *NO_EVALUATIONS, *flags, "--seed", options.seed, "--out", run]
    arguments = [*(["resume", run] if (run / CONFIG).exists() else start), "--steps", options.steps]
    command = [sys.executable, "-m", "jaxcade", *map(str, arguments)]
    core = cores.get()
    try:
        if hasattr(os, "sched_setaffinity"):
            os.sched_setaffinity(0, {core})  # this thread's, which the run inherits
        with run.with_suffix(".log").open("a") as log:
            subprocess.run(command, stdout=log, stderr=log, cwd=options.code)
    finally:
        cores.put(core)


def outcome_of(run: Path, game: str, steps: int) -> Outcome | None:
    """None for a run that has not got so far."""
    scores = read_scores(run)
    return Outcome.of(game, steps, scores.games[:, 0], scores.games[:, 2]) if scores.reached[0] >= steps else None


def hold_to_recipe(folder: Path, recipe: dict[str, str | None]) -> None:
    """A resumed run keeps its settings, so another recipe would be credited with this one's scores."""
    folder.mkdir(parents=True, exist_ok=True)
    if (folder / RECIPE).exists() and (stored := json.loads((folder / RECIPE).read_text())) != recipe:
        sys.exit(f"{folder} holds runs of {stored}; use another folder for another recipe")
    (folder / RECIPE).write_text(json.dumps(recipe))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path, help="for the run folders")
    parser.add_argument("--recipe", default="dqn")
    parser.add_argument("--games", nargs="+", default=["tuning"], choices=[*SETS, *ANCHORS], metavar="GAME_OR_SET")
    parser.add_argument("--steps", type=int, default=ANCHOR_STEPS[-1], help="shares are of the anchor at 1M, whatever")
    parser.add_argument("--seed", type=int, default=100)
    parser.add_argument("--code", help="another checkout to train with, such as a release")
    options = parser.parse_args()
    games = list(dict.fromkeys(game for name in options.games for game in SETS.get(name, [name])))
    hold_to_recipe(options.folder, {"recipe": options.recipe, "code": options.code})

    cores: queue.SimpleQueue = queue.SimpleQueue()
    for core in os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else range(os.cpu_count() or 1):
        cores.put(core)
    with ThreadPoolExecutor(cores.qsize()) as pool:
        list(pool.map(lambda game: train(options, game, cores), games))

    outcomes = {game: outcome_of(run_folder(options, game), game, options.steps) for game in games}
    for game, each in outcomes.items():
        if each:
            means = " ".join("-" if mean is None else f"{mean:g}" for mean in each.means)
            print(f"{game:15} score {each.score:8,.1f}  share {each.share:.2f}  fall {each.fall:4.0%}  curve {means}")
        else:
            print(f"{game:15} stopped early; see {run_folder(options, game).with_suffix('.log')}")
    if None in outcomes.values():
        sys.exit(1)
    worst = max(each.fall for each in outcomes.values())
    print(f"suite score {suite_score(outcomes.values()):.2f}, worst fall {worst:.0%}, after {options.steps:,} steps")


if __name__ == "__main__":
    main()
