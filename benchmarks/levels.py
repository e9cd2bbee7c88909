"""Level replay beside uniform levels: PPO with a GRU trains on JaxUED's random mazes, and plays ones it has not seen.

Needs the `jaxued` extra.
"""

import argparse
from statistics import fmean

from printing import header, row

from jaxcade import envs
from jaxcade.handlers import CompiledLoop, evaluate
from jaxcade.learners import PolicyTester, PPOLearner

HAND_MADE = (
    *("SixteenRooms", "SixteenRooms2", "Labyrinth", "LabyrinthFlipped", "Labyrinth2"),
    *("StandardMaze", "StandardMaze2", "StandardMaze3"),
)
FORMS = {
    "uniform": {},
    "learnability": {"level_replay": "learnability"},
    "errors": {"level_replay": "errors"},
    "replayed-only": {"level_replay": "learnability", "replayed_only": True},
}
SETTINGS = {"torso": "gru", "entropy_bonus": 0.01, "epochs": 2, "annealing_steps": 3_000_000}


def solved(learner: PPOLearner, env: envs.Environment) -> float:
    return evaluate(env, PolicyTester(1, 3, learner.cnn, seed=0), env.num_envs).info_means["is_success"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=2_000_000)
    parser.add_argument("--walls", type=int, default=80)
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3])
    parser.add_argument("--forms", nargs="+", choices=FORMS, default=["uniform", "learnability"])
    options = parser.parse_args()
    family = {"walls": options.walls}
    fresh = envs.make("jaxued:Maze", 2_048, seed=1_000, env_args=family)
    hand_made = [envs.make(f"jaxued:{name}", 64, seed=1_000) for name in HAND_MADE]
    header("Levels", "Seed", "New random mazes solved", "Hand-made mazes solved")
    for seed in options.seeds:
        for form in options.forms:
            env = envs.make("jaxued:Maze", 64, seed=seed, env_args=family, **FORMS[form])
            learner = PPOLearner.for_env(env, seed=seed, **SETTINGS)
            for _ in CompiledLoop(env, learner).run(options.steps):
                pass
            shares = solved(learner, fresh), fmean(solved(learner, each) for each in hand_made)
            row(form, seed, *(f"{share:.0%}" for share in shares))


if __name__ == "__main__":
    main()
