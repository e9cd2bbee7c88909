"""A pixel maze whose only reward is at its far end: who finds it, and who learns the way?

From the project's folder it is also an environment for the command line: gym:benchmarks.maze:Maze-v0
"""

import argparse
from typing import Any

import gymnasium
import numpy as np

from jaxcade import envs
from jaxcade.handlers import HostLoop, evaluate
from jaxcade.learners import DQNLearner, DQNTester, NoveltyLearner

PLAN = """
@...#.....
###.#.###.
....#.#...
.####.#.##
......#...
#########.
...#...#..
.#.#.#.#.#
.#...#.#..
*#####....
"""
_MOVES = (-1, 0), (1, 0), (0, -1), (0, 1)
_SHADES = {"#": 30, ".": 110, "@": 110, "*": 180}


class Maze(gymnasium.Env):
    """The floor is lit. A game is cut after twice as many steps as there are cells to stand on."""

    action_space = gymnasium.spaces.Discrete(len(_MOVES))

    def __init__(self, plan: str = PLAN) -> None:
        self.cells = np.pad(np.array([list(row) for row in plan.split()]), 1, constant_values="#")
        self.background = np.vectorize(_SHADES.get)(self.cells).astype(np.uint8)
        self.observation_space = gymnasium.spaces.Box(0, 255, self.cells.shape, np.uint8)
        self.limit = 2 * int((self.cells != "#").sum())

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[np.ndarray, dict]:
        super().reset(seed=seed)
        self.place, self.steps = tuple(np.argwhere(self.cells == "@")[0]), 0
        return self.observe(), {}

    def step(self, action: int) -> tuple[np.ndarray, float, bool, bool, dict]:
        ahead = self.place[0] + _MOVES[action][0], self.place[1] + _MOVES[action][1]
        self.place, self.steps = self.place if self.cells[ahead] == "#" else ahead, self.steps + 1
        has_won = bool(self.cells[self.place] == "*")
        return self.observe(), float(has_won), has_won, self.steps >= self.limit, {}

    def observe(self) -> np.ndarray:
        frame = self.background.copy()
        frame[self.place] = 255
        return frame


gymnasium.register("Maze-v0", Maze)


def trial(kind: type[DQNLearner], seed: int, steps: int, plan: str = PLAN, **changes: Any) -> tuple[int | None, float]:
    """The step of the first reward, and the share of games that the final weights win with 5% random actions."""
    env = envs.make(lambda: Maze(plan), 8, seed=seed)
    learner = kind.for_env(env, seed=seed, **changes)
    wins = [game.step for progress in HostLoop(env, learner).run(steps) for game in progress.episodes if game.score]
    return min(wins, default=None), evaluate(env, DQNTester(1, len(_MOVES), learner.cnn, seed=seed), 24).mean


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=range(5))
    parser.add_argument("--steps", type=int, default=50_000)
    parser.add_argument("--bonuses", nargs="+", default=["none", "count", "rnd"])
    options = parser.parse_args()
    print("| Learner | Step of the first reward, by seed | Games won in the end, by seed |\n| --- | --- | --- |")
    for bonus in options.bonuses:
        kind, changes = (DQNLearner, {}) if bonus == "none" else (NoveltyLearner, {"bonus": bonus})
        name = f"novelty --bonus {bonus}" if changes else "dqn"
        found, wins = zip(*(trial(kind, seed, options.steps, **changes) for seed in options.seeds), strict=True)
        steps = " / ".join("never" if step is None else f"{step:,}" for step in found)
        print(f"| `{name}` | {steps} | {' / '.join(f'{share:.0%}' for share in wins)} |", flush=True)


if __name__ == "__main__":
    main()
