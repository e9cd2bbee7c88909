"""A table of `jaxcade train` commands: trains and evaluates each, and draws their curves."""

import json
import math
import platform
import re
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter
from printing import markdown, style_for, with_margin

from jaxcade.envs.cores import core_count
from jaxcade.experiments.report.results import Result
from jaxcade.experiments.run.folder import CONFIG, WEIGHTS

EVALUATION = "evaluation.json"
RECORDING = "eval pretrained:pong --episodes 48 --epsilon 0.01 --seed 1000 --record"
COLUMNS = "`jaxcade train`", "Seed", "Steps", "Seconds", "Training", "Evaluation", "For comparison"
PANELS_ACROSS = 3


class Row(NamedTuple):
    command: str
    """What follows `jaxcade train`."""
    comparison: str = ""
    seeds: tuple[int, ...] = (0,)

    def folder(self, root: Path, seed: int) -> Path:
        return root / f"{slug(self.command)}-{seed}"


class RunTable(NamedTuple):
    rows: list[Row]
    episodes: int = 16
    has_curves: bool = False

    def build(self, folder: Path, picture: Path) -> str:
        runs = {row: [self.completed(row, seed, folder) for seed in row.seeds] for row in self.rows}
        lines, machines = [], set()
        for row, results in runs.items():
            for result in results:
                evaluation = json.loads((result.path / EVALUATION).read_text())
                machines.add(evaluation["machine"])
                command, comparison = (f"`{row.command}`", row.comparison) if result is results[0] else ("", "")
                lines.append([command, result.seed, *figures(result, evaluation), comparison])
        text = markdown(COLUMNS, lines)
        if self.has_curves:
            draw(runs, picture)
            text += f"\n![Score against steps](pictures/{picture.name})\n"
        return f"{text}\nOn {'; '.join(sorted(machines))}.\n"

    def completed(self, row: Row, seed: int, root: Path) -> Result:
        folder, data, words = row.folder(root, seed), root / "data", row.command.split()
        if (folder / EVALUATION).exists():
            return Result.read(folder)
        if "DATA" in words and not data.exists():
            jaxcade(*RECORDING.split(), data)
        if (folder / CONFIG).exists():
            jaxcade("resume", folder)
        else:
            jaxcade("train", *(data if word == "DATA" else word for word in words), "--seed", seed, "--out", folder)
        own_env = [f"--env={word}" for word in words if word.count(":") > 1]  # a file never imports one
        evaluation = json.loads(jaxcade("eval", folder / WEIGHTS, *own_env, "--episodes", self.episodes, "--json"))
        (folder / EVALUATION).write_text(json.dumps(evaluation | {"machine": machine()}))
        return Result.read(folder)


def slug(command: str) -> str:
    return re.sub(r"\W+", "-", command).lower()


def python(*arguments: object) -> str:
    return subprocess.run([sys.executable, *map(str, arguments)], check=True, text=True, stdout=subprocess.PIPE).stdout


def jaxcade(*arguments: object) -> str:
    return python("-m", "jaxcade", *arguments)


def machine() -> str:
    facts = Path("/proc/cpuinfo").read_text() if sys.platform == "linux" else ""
    name = re.search(r"model name\s*: (.*)", facts)
    processor = (name[1] if name else platform.processor()) + " with AVX-512" * ("avx512f" in facts)
    cores = f"{core_count()} core{'s' * (core_count() > 1)}"
    return f"{cores} of an {processor}, with Python {platform.python_version()} and JAX {version('jax')}"


def figures(result: Result, evaluation: dict) -> list[str]:
    steps, seconds = result.scores.reached
    mean = evaluation["mean"]
    training = "" if result.training_score is None else format(result.training_score, style_for(mean))
    return [f"{steps:,.0f}", f"{seconds:,.0f}", training, with_margin(mean, evaluation["interval"])]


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
