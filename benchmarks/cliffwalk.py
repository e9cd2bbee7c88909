"""The Blind Cliffwalk (Schaul et al., 2016): how many updates until the values are right, with and without priorities.

Of each state's two actions one goes on and one ends the game, and only the last step pays. The replay holds a game
for every sequence of actions, so a single entry has the reward. The learners differ in nothing but their replay.
"""

import argparse
import itertools
from statistics import median

import numpy as np

from jaxcade.envs import ArraySpec, EnvSpec
from jaxcade.learners import DQNLearner, PrioritizedExperienceLearner

MAX_ERROR = 1e-3
"""The paper's bar, for the mean squared error of all values."""
CHECK_EVERY = 50
TEXTBOOK = {
    "network": "linear",
    "dueling": False,
    "annealing_steps": 0,
    "optimizer": "sgd",
    "learning_rate": 0.25,
    "batch_size": 1,
    "target_period_steps": 0,
    "weight_averaging": 0,
    "priority_alpha": 1,
    "priority_beta": 0,
}
"""The paper's Q-learning: linear values, one step at a time, in plain proportion to the errors."""


def updates_needed(kind: type[DQNLearner], length: int, seed: int, limit: int, changes: dict = TEXTBOOK) -> int:
    """`limit`, if that was not enough."""
    spec, discount = EnvSpec("cliffwalk", ArraySpec((length,), "float32"), (0, 1)), 1 - 1 / length
    task = {"n_step": 1, "discount": discount, "input_scaling": "none", "replay_capacity": 2 ** (length + 1)}
    changes = {name: changes[name] for name in changes if name in kind.settings_class.declared()}
    settings = kind.settings_class.preset("fast", spec, **task | changes)
    learner = kind(1, 2, None, np.random.RandomState(seed), settings=settings)
    states, onward = np.eye(length, dtype=np.float32), np.arange(length) % 2
    for actions in np.random.RandomState(seed).permutation(list(itertools.product((0, 1), repeat=length))):
        for state, action in enumerate(actions):
            falls, wins = action != onward[state], state == length - 1
            learner.exp_handler.add_sample(states[state], action, float(wins and not falls), falls or wins)
            if falls:
                break

    truth = np.eye(2)[onward] * discount ** np.arange(length)[::-1, None]
    for updates in range(1, limit):
        learner.train_batch()
        if updates % CHECK_EVERY == 0 and np.mean((learner.cnn.get_output(states[:, None]) - truth) ** 2) < MAX_ERROR:
            return updates
    return limit


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--length", type=int, default=12)
    parser.add_argument("--seeds", type=int, nargs="+", default=range(5))
    parser.add_argument("--limit", type=int, default=500_000, help="A seed that needs more updates counts as this.")
    parser.add_argument("--fast", action="store_true", help="Use the fast preset, not the paper's learner.")
    options = parser.parse_args()
    medians, changes = [], {} if options.fast else TEXTBOOK
    for kind in DQNLearner, PrioritizedExperienceLearner:
        counts = [updates_needed(kind, options.length, seed, options.limit, changes) for seed in options.seeds]
        medians.append(median(counts))
    name = "The `fast` preset" if options.fast else "The paper's: linear values, one step at a time"
    print("| Learner | Uniform | Prioritized | Ratio |\n| --- | --- | --- | --- |")
    cells = [f"{'at least ' * (count >= options.limit)}{count:,}" for count in medians]
    print(f"| {name} | {' | '.join(cells)} | **{medians[0] / medians[1]:.1f}** |")


if __name__ == "__main__":
    main()
