"""Level replay beside uniform levels: PPO trains on JaxUED's random mazes, and plays its hand-made ones.

Needs the `jaxued` extra.
"""

import argparse
from statistics import fmean

from printing import header, row

from jaxcade import envs
from jaxcade.handlers import CompiledLoop, evaluate
from jaxcade.learners import PolicyTester, PPOLearner

HELD_OUT = (
    *("SixteenRooms", "SixteenRooms2", "Labyrinth", "LabyrinthFlipped", "Labyrinth2"),
    *("StandardMaze", "StandardMaze2", "StandardMaze3"),
)
GAMES = 64


def trained(level_replay: str | bool, seed: int, steps: int) -> PPOLearner:
    env = envs.make("jaxued:Maze", 64, seed=seed, level_replay=level_replay)
    learner = PPOLearner.for_env(env, seed=seed)
    for _ in CompiledLoop(env, learner).run(steps):
        pass
    return learner


def solved(learner: PPOLearner, env: envs.Environment) -> float:
    return evaluate(env, PolicyTester(1, 3, learner.cnn, greedy=False, seed=0), GAMES).info_means["is_success"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=3_000_000)
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    fresh, *held_out = (envs.make(f"jaxued:{name}", GAMES, seed=1_000) for name in ("Maze", *HELD_OUT))
    header("Levels", "Seed", "New random mazes solved", "Hand-made mazes solved")
    for seed in range(options.seeds):
        for name, level_replay in ("uniform", False), ("replayed by errors", "errors"):
            learner = trained(level_replay, seed, options.steps)
            shares = solved(learner, fresh), fmean(solved(learner, env) for env in held_out)
            row(name, seed, *(f"{share:.0%}" for share in shares))


if __name__ == "__main__":
    main()
