"""Each learner's defaults on standard tasks, beside the RL Baselines3 Zoo, whose settings are tuned task by task.

Needs the `mujoco` extra and `pip install box2d`. It can be stopped and taken up again, and several may run at once
with other `--only` or `--seeds`. It ends by writing the table of all finished runs into `docs/results.md`.
"""

import argparse
import json
from pathlib import Path
from statistics import fmean, geometric_mean
from typing import NamedTuple

from printing import markdown, rewrite
from run_tables import EVALUATION, Row, RunTable, slug

from jaxcade import envs
from jaxcade.envs.multi.players import RandomPlayer
from jaxcade.handlers import evaluate

PAGE = Path(__file__).parents[1] / "docs" / "results.md"
GAMES, INVENTORY_GAMES = 32, 1_000
INVENTORY, HEURISTIC = "python:inventory:make", 27_600


class Task(NamedTuple):
    learner: str
    env: str
    steps: int
    anchor: float

    @property
    def row(self) -> Row:
        return Row(f"{self.learner} {self.env} --steps {self.steps}")

    @property
    def is_inventory(self) -> bool:
        return self.env.startswith(INVENTORY)


SETS = {
    "tuning": [
        Task("dqn", "gym:CartPole-v1", 50_000, 500),
        Task("dqn", "gym:MountainCar-v0", 120_000, -101),
        Task("dqn", "gym:LunarLander-v3", 100_000, 154),
        Task("dqn", f"{INVENTORY}_discrete", 100_000, HEURISTIC),
        Task("ppo", "gym:CartPole-v1", 100_000, 500),
        Task("ppo", "gym:Pendulum-v1", 100_000, -172),
        Task("ppo", "gym:MountainCar-v0", 1_000_000, -110),
        Task("ppo", "gym:LunarLander-v3", 1_000_000, 242),
        Task("ppo", "gym:MountainCarContinuous-v0", 100_000, 88.3),
        Task("ppo", "gym:Hopper-v5", 1_000_000, 2_410),
        Task("ppo", "gym:HalfCheetah-v5", 1_000_000, 5_819),
        Task("ppo", "gym:Swimmer-v5", 1_000_000, 282),
        Task("ppo", f"{INVENTORY}_discrete", 300_000, HEURISTIC),
        Task("ppo", INVENTORY, 300_000, HEURISTIC),
        Task("sac", "gym:Pendulum-v1", 20_000, -157),
        Task("sac", "gym:MountainCarContinuous-v0", 50_000, 94.7),
        Task("sac", INVENTORY, 100_000, HEURISTIC),
    ],
    "reporting": [
        Task("dqn", "gym:Acrobot-v1", 100_000, -77),
        Task("ppo", "gym:Acrobot-v1", 1_000_000, -74),
        Task("ppo", "gym:LunarLanderContinuous-v3", 1_000_000, 271),
        Task("ppo", "gym:Walker2d-v5", 1_000_000, 3_479),
        Task("ppo", "gym:Ant-v5", 1_000_000, 1_327),
        Task("sac", "gym:LunarLanderContinuous-v3", 500_000, 260),
        Task("sac", "gym:BipedalWalker-v3", 500_000, 298),
    ],
    "early-sac": [  # beside published plain SAC at the same step
        Task("sac", "gym:HalfCheetah-v5", 100_000, 6_156),
        Task("sac", "gym:Hopper-v5", 100_000, 1_103),
        Task("sac", "gym:Walker2d-v5", 100_000, 689),
    ],
}


def random_score(task: Task, folder: Path) -> float:
    """Random play loses so much in the inventory that any policy would have a share near 1, so 0 stands in."""
    if task.is_inventory:
        return 0.0
    if not (file := folder / f"random-{slug(task.env)}.json").exists():
        with envs.make(task.env, 16) as env:
            file.write_text(json.dumps(evaluate(env, RandomPlayer(0), GAMES).mean))
    return json.loads(file.read_text())


def table(tasks: list[Task], folder: Path) -> str:
    lines, shares, machines = [], [], set()
    for task in tasks:
        files = sorted(folder.glob(f"{slug(task.row.command)}-*/{EVALUATION}"))
        if not (found := [json.loads(file.read_text()) for file in files]):
            lines.append([f"`{task.row.command}`", "not run", "", f"{task.anchor:,}", "", ""])
            continue
        scores, random = [each["mean"] for each in found], random_score(task, folder)
        shares.append((fmean(scores) - random) / (task.anchor - random))
        machines |= {each["machine"] for each in found}
        figures = f"{fmean(scores):,.0f}", f"{task.anchor:,}", f"{random:,.0f}" * (not task.is_inventory)
        seeds = "; ".join(f"{score:,.0f}" for score in scores)
        lines.append([f"`{task.row.command}`", seeds, *figures, f"**{shares[-1]:.2f}**"])
    text = markdown(["`jaxcade train`", "Each seed", "Mean", "Anchor", "Random play", "Share"], lines)
    if not shares:
        return text
    mean = geometric_mean([max(share, 0.01) for share in shares])
    summary = f"The geometric mean of these {len(shares)} shares is **{mean:.2f}**. " * (len(shares) > 1)
    return f"{text}\n{summary}On {'; '.join(sorted(machines))}.\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where the runs are kept")
    parser.add_argument("--only", nargs="+", default=[""], help="the runs whose set or command holds one of these")
    parser.add_argument("--seeds", nargs="*", type=int, default=[0, 1, 2], help="with none, only the table is written")
    parser.add_argument("--inventory", action="store_true", help="also the inventory, whose module is on PYTHONPATH")
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    for seed in options.seeds:
        for name, tasks in SETS.items():
            for task in tasks:
                is_asked = any(word in f"{name} {task.row.command}" for word in options.only)
                if is_asked and (options.inventory or not task.is_inventory):
                    games = INVENTORY_GAMES if task.is_inventory else GAMES
                    RunTable([], games).completed(task.row, seed, options.folder)
    for name, tasks in SETS.items():
        rewrite(PAGE, name, table(tasks, options.folder))


if __name__ == "__main__":
    main()
