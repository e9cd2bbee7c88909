"""Times the compiled loop beside the host loop, with the same learner and settings. Needs the `gymnax` extra."""

import argparse
from statistics import median

from timing import learning_steps, steps_per_second

from jaxcade import envs
from jaxcade.experiments.algorithms import learner_class
from jaxcade.handlers import CompiledLoop, HostLoop
from jaxcade.handlers.process.allocator import keep_freed_memory


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("algorithms", nargs="*", default=["pqn", "ppo", "dqn", "evolve"])
    parser.add_argument("--env", default="gymnax:CartPole-v1")
    parser.add_argument("--num-envs", type=int, default=16)
    parser.add_argument("--seconds", type=float, default=2, help="time for each measurement")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    keep_freed_memory()
    for algorithm in options.algorithms:
        runs = []
        for loop in HostLoop, CompiledLoop:
            env = envs.make(options.env, options.num_envs)
            learner = learner_class(algorithm).for_env(env)
            runs.append(learning_steps(loop(env, learner), learner))
        rounds = [[steps_per_second(run, options.seconds) for run in runs] for _ in range(options.rounds)]
        host, compiled = map(median, zip(*rounds, strict=True))
        print(f"{algorithm}: host {host:,.0f} steps/s, compiled {compiled:,.0f}: {compiled / host:.1f}x", flush=True)


if __name__ == "__main__":
    main()
