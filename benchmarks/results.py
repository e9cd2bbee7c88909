"""Rebuilds the tables and the curves of docs/results.md.

What the folder already holds is kept, so the work can be stopped and taken up again.
"""

import argparse
import json
from pathlib import Path
from typing import NamedTuple

from printing import rewrite
from run_tables import Row, RunTable, machine, python, slug

PAGE = Path(__file__).parents[1] / "docs" / "results.md"


class Study(NamedTuple):
    """A table that scripts of this folder print."""

    commands: list[str]

    def build(self, folder: Path, picture: Path) -> str:
        lines, machines = [], set()
        for command in self.commands:
            if not (record := folder / f"{slug(command)}.json").exists():
                script, *arguments = command.split()
                printed = python(Path(__file__).with_name(script), *arguments)
                record.write_text(json.dumps({"printed": printed, "machine": machine()}))
            kept = json.loads(record.read_text())
            lines += kept["printed"].splitlines()
            machines.add(kept["machine"])
        table = "\n".join(dict.fromkeys(lines))  # each command prints the header
        return f"{table}\n\nOn {'; '.join(sorted(machines))}.\n"


PONG = "pong --sticky 0"
JAX_PONG = "jaxatari-objects:pong --loop compiled --stop-at-score 18"
CARTPOLE = "gym:CartPole-v1 --stop-at-score 475"
FROM_DATA = "--dataset DATA --steps 150000 --eval-every 50000"
BRIEFLY = "--loop compiled --minutes 1.2"
THREE = 0, 1, 2
TABLES = {
    "pong": RunTable(
        [Row(f"dqn {PONG} --stop-at-score 18 --steps 1000000", "Zoo DQN: 11.5 at 1M, 18 at 1.06M", (5, 6, 7, 8, 9))],
        has_curves=True,
    ),
    "learners": RunTable(
        [
            Row(f"prioritized {CARTPOLE}", "500 is the most"),
            Row("novelty gym:benchmarks.maze:Maze-v0 --steps 50000", "1 is the most"),
            Row(f"evolve {CARTPOLE}", "500 is the most", THREE),
            Row(f"a3c {CARTPOLE} --workers 2", "500 is the most"),
            Row(f"async-q {CARTPOLE} --workers 2", "500 is the most"),
            Row(f"pqn {JAX_PONG}", "21 is the most"),
            Row(f"ppo {JAX_PONG}", "21 is the most"),
            Row(f"bc {PONG} {FROM_DATA}", "21 is the most"),
            Row(f"iql {PONG} {FROM_DATA}", "21 is the most"),
        ],
        has_curves=True,
    ),
    "control": RunTable(
        [
            Row("reppo gym:Pendulum-v1 --steps 100000"),
            Row(f"grpo {CARTPOLE}", "500 is the most"),
            Row("dqn gym:Taxi-v4 --steps 150000"),
            Row("dqn gym:FrozenLake-v1 --env-arg is_slippery=false --steps 20000", "1 is the most"),
        ],
        episodes=100,
    ),
    "suites": RunTable(
        [
            Row(f"ppo brax:inverted_pendulum {BRIEFLY}", "Random play: 5.9"),
            Row(f"ppo playground:CartpoleSwingup {BRIEFLY}", "Random play: 20"),
            Row(f"ppo jumanji:Snake-v1 {BRIEFLY}", "Random legal moves: 5.7"),
            Row(f"ppo xminigrid:MiniGrid-DoorKey-5x5 {BRIEFLY}", "Random play: 0.02"),
            Row(f"ppo craftax:Craftax-Classic-Symbolic-v1 {BRIEFLY}", "Random play: 1.4"),
            Row(f"ppo jaxued:Maze {BRIEFLY}", "Random play: 0.00"),
        ]
    ),
    "pong-by-others": RunTable(
        [
            Row(f"a3c {PONG} --workers 2 --stop-at-score 18", "Zoo A2C: -19.5 at 2.5M, 17.4 at 10M"),
            Row(f"async-q {PONG} --workers 2 --stop-at-score 10", "Zoo DQN: -17.9 at 500k, 11.5 at 1M"),
            Row(f"async-q {PONG} --workers 2 --n-step 1 --steps 672320"),
        ]
    ),
    "cliffwalk": Study(["cliffwalk.py", "cliffwalk.py --fast"]),
    "maze": Study(["maze.py"]),
    "evolution": RunTable([Row("evolve ale-ram:ms_pacman --strategy ga --minutes 15")]),
    "memory": Study([f"memory.py {name}" for name in ("cartpole", "pendulum", "cue", "xland")]),
    "torsos": Study(["memory.py costs"]),
    "levels": Study(["levels.py"]),
    "agents": Study([f"multi_agent.py {name}" for name in ("spread", "listener", "kuhn", "leduc")]),
    "boards": Study(["multi_agent.py connect_four"]),
    "jaxatari": RunTable(
        [
            Row("ppo jaxatari-objects:freeway --loop compiled --stop-at-score 29"),
        ]
    ),
    "minatar": RunTable(
        [Row(f"{algorithm} gymnax:Breakout-MinAtar --loop compiled", seeds=THREE) for algorithm in ("pqn", "ppo")]
    ),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="for the runs")
    parser.add_argument("tables", nargs="*", metavar="TABLE", help=f"all, or some of {', '.join(TABLES)}")
    parser.add_argument("--page", type=Path, default=PAGE)
    options = parser.parse_args()
    if unknown := set(options.tables) - TABLES.keys():
        parser.error(f"there is no table {min(unknown)}; the tables are {', '.join(TABLES)}")
    options.folder.mkdir(parents=True, exist_ok=True)
    for name in options.tables or TABLES:
        table = TABLES[name].build(options.folder, options.page.with_name("pictures") / f"{name}.png")
        rewrite(options.page, name, table)


if __name__ == "__main__":
    main()
