"""Times compiled PQN and PPO on MinAtar, in turn with a plain JAX program. Needs the `gymnax` extra."""

import argparse
from statistics import median

from peer_minatar import step_counts
from timing import learning_steps, steps_per_second

from jaxcade import envs
from jaxcade.experiments.algorithms import learner_class
from jaxcade.handlers import CompiledLoop
from jaxcade.handlers.process.allocator import keep_freed_memory


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--game", default="Breakout-MinAtar")
    parser.add_argument("--num-envs", type=int, default=64)
    parser.add_argument("--seconds", type=float, default=2, help="time for each measurement")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    keep_freed_memory()
    for algorithm in "pqn", "ppo":
        env = envs.make(f"gymnax:{options.game}", options.num_envs)
        learner = learner_class(algorithm).for_env(env)
        plain = step_counts(algorithm, options.game, options.num_envs, learner.settings)
        runs = plain, learning_steps(CompiledLoop(env, learner), learner)
        rounds = [[steps_per_second(run, options.seconds) for run in runs] for _ in range(options.rounds)]
        peer, ours = map(median, zip(*rounds, strict=True))
        print(f"{algorithm}: plain JAX {peer:,.0f} steps/s, jaxcade {ours:,.0f}: {ours / peer:.2f}x", flush=True)


if __name__ == "__main__":
    main()
