"""Learning curves on Catch. As a script, with the release on PYTHONPATH, it writes `curves.json`."""

from pathlib import Path

import numpy as np

from jaxcade import envs, handlers, learners
from tests import toys

RECORD = Path(__file__).with_suffix(".json")
LOOPS = {"host": (handlers.HostLoop, toys.Catch), "compiled": (handlers.CompiledLoop, "jax:tests.jax_toys:Catch")}
SMALL = {"network": "mlp", "hidden_units": 64, "warmup_steps": 200}
REPLAY = SMALL | {"epsilon_steps": 3_000}
RAINBOW = {"preset": "rainbow", "atoms": 21, "value_min": -1, "value_max": 1}
POPULATION = {"network": "linear", "population": 128}
LEARNERS = {  # the class, its copies of the game, its steps and its settings
    "dqn": ("DQNLearner", 8, 10_000, REPLAY | {"network": "grid"}),
    "rainbow": ("PrioritizedExperienceLearner", 8, 10_000, SMALL | RAINBOW),
    "prioritized": ("PrioritizedExperienceLearner", 8, 10_000, REPLAY),
    "novelty": ("NoveltyLearner", 8, 10_000, REPLAY),
    "es": ("EvolutionLearner", 128, 200_000, POPULATION),
    "ga": ("EvolutionLearner", 128, 200_000, POPULATION | {"strategy": "ga", "sigma": 0.1, "parents": 16}),
    "a3c": ("AsyncA3CLearner", 8, 24_000, SMALL | {"learning_rate": 3e-3}),
    "async-q": ("AsyncTargetLearner", 8, 24_000, SMALL),
    "pqn": ("PQNLearner", 16, 30_000, SMALL | {"epsilon_steps": 10_000, "batch_size": 32}),
    "ppo": ("PPOLearner", 16, 30_000, SMALL | {"network": "grid", "batch_size": 32}),
}
CASES = [f"{name} host" for name in LEARNERS] + [f"{name} compiled" for name in ("dqn", "es", "ga", "pqn", "ppo")]


def curve(case, seed):
    """The mean score of each tenth of the games played in training."""
    name, loop_name = case.split()
    (kind, num_envs, steps, changes), (loop, game) = LEARNERS[name], LOOPS[loop_name]
    env = envs.make(game, num_envs, seed=seed)
    learner = getattr(learners, kind).for_env(env, seed=seed, **changes)
    scores = [episode.score for progress in loop(env, learner).run(steps) for episode in progress.episodes]
    return [round(float(tenth.mean()), 2) for tenth in np.array_split(scores, 10)]


if __name__ == "__main__":
    lines = [f'"{case}": {[curve(case, seed) for seed in range(3)]}' for case in CASES]
    RECORD.write_text("{\n" + ",\n".join(lines) + "\n}\n")
