"""What an environment gives for no skill: the random policy's score, and each constant action's."""

import argparse

import numpy as np

from jaxcade import envs
from jaxcade.experiments.run.config import EVAL_EPSILON
from jaxcade.handlers import evaluate
from jaxcade.learners import evolvedLearner


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("env")
    parser.add_argument("--episodes", type=int, default=10)
    options = parser.parse_args()
    np.random.seed(0)
    with envs.make(options.env, min(options.episodes, 16)) as env:
        print(env.spec.protocol)
        choices = np.eye(len(env.spec.actions))
        policies = [("random", choices[0], 1), *((f"action {i}", row, EVAL_EPSILON) for i, row in enumerate(choices))]
        for name, values, epsilon in policies:
            player = evolvedLearner(lambda _, values=values: values)
            player.action_handler.curr_rand_val = epsilon
            print(f"{name}: {evaluate(env, player, options.episodes)}", flush=True)


if __name__ == "__main__":
    main()
