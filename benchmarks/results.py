"""Trains and evaluates the runs of docs/results.md. What a folder already holds is kept, so it can be taken up again.

`tables.py` then writes the page's tables and curves.
"""

import argparse
import json
import platform
import re
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

from jaxcade.envs.cores import core_count
from jaxcade.experiments.run.folder import CONFIG, WEIGHTS

EVALUATION = "evaluation.json"
EPISODES = 16
RECORDING = "eval pretrained:pong --episodes 48 --epsilon 0.01 --seed 1000 --record"


class Row(NamedTuple):
    command: str
    """What follows `jaxcade train`."""
    published: str
    seeds: tuple[int, ...] = (0,)

    @property
    def name(self) -> str:
        return re.sub(r"\W+", "-", " ".join(self.command.split()[:2])).lower()

    def folders(self, root: Path) -> list[Path]:
        return [root / f"{self.name}-{seed}" for seed in self.seeds]


PONG = "pong --sticky 0"
JAX_PONG = "jaxatari-objects:pong --loop compiled --stop-at-score 18"
CARTPOLE = "gym:CartPole-v1 --stop-at-score 475"
FROM_DATA = "--dataset DATA --steps 150000 --eval-every 50000"
TABLES = {
    "pong": [
        Row(f"dqn {PONG} --stop-at-score 18 --steps 1000000", "Zoo DQN: 11.5 at 1M, 18 at 1.06M", (0, 1, 2, 3, 4)),
    ],
    "learners": [
        Row(f"prioritized {CARTPOLE}", "500 is the most"),
        Row("novelty gym:benchmarks.maze:Maze-v0 --steps 50000", "1 is the most"),
        Row(f"evolve {CARTPOLE}", "500 is the most", (0, 1, 2)),
        Row(f"a3c {CARTPOLE} --workers 2", "500 is the most"),
        Row(f"async-q {CARTPOLE} --workers 2", "500 is the most"),
        Row(f"pqn {JAX_PONG}", "21 is the most"),
        Row(f"ppo {JAX_PONG}", "21 is the most"),
        Row(f"bc {PONG} {FROM_DATA}", "21 is the most"),
        Row(f"iql {PONG} {FROM_DATA}", "21 is the most"),
    ],
}
ROWS = {row.name: row for rows in TABLES.values() for row in rows}


def jaxcade(*arguments: object) -> str:
    command = [sys.executable, "-m", "jaxcade", *map(str, arguments)]
    return subprocess.run(command, check=True, text=True, stdout=subprocess.PIPE).stdout


def complete(row: Row, seed: int, folder: Path) -> None:
    data = folder.with_name("data")
    if "DATA" in row.command and not data.exists():
        print(jaxcade(*RECORDING.split(), data))
    if (folder / CONFIG).exists():
        jaxcade("resume", folder)
    else:
        words = (data if word == "DATA" else word for word in row.command.split())
        jaxcade("train", *words, "--seed", seed, "--out", folder)
    own_env = [f"--env={word}" for word in row.command.split() if word.count(":") > 1]  # a file never imports one
    evaluation = json.loads(jaxcade("eval", folder / WEIGHTS, *own_env, "--episodes", EPISODES, "--json"))
    (folder / EVALUATION).write_text(json.dumps(evaluation | {"machine": machine(), "cores": core_count()}))
    print(f"{folder.name}: {evaluation['mean']:.1f}", flush=True)


def machine() -> str:
    facts = Path("/proc/cpuinfo").read_text() if sys.platform == "linux" else ""
    name = re.search(r"model name\s*: (.*)", facts)
    processor = (name[1] if name else platform.processor()) + " with AVX-512" * ("avx512f" in facts)
    return f"{processor}, Python {platform.python_version()}, JAX {version('jax')}, ale-py {version('ale-py')}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="for the run folders")
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"all, or some of {', '.join(ROWS)}")
    options = parser.parse_args()
    if unknown := set(options.rows) - ROWS.keys():
        parser.error(f"there is no row {min(unknown)}; the rows are {', '.join(ROWS)}")
    for row in map(ROWS.__getitem__, options.rows or ROWS):
        for seed, folder in zip(row.seeds, row.folders(options.folder), strict=True):
            if not (folder / EVALUATION).exists():
                complete(row, seed, folder)


if __name__ == "__main__":
    main()
