"""What priorities cost with 1M entries in the replay. It needs about 8 GB of memory.

A plain and a prioritized learner take turns at training on Pong, with the `fast` preset. Repeats of random play fill
their replays, which keep their frames in the same memory.
"""

import argparse
import itertools
import time
from statistics import median

import numpy as np

from jaxcade import envs
from jaxcade.handlers import DataSet, HostLoop, Rollout
from jaxcade.handlers.process.allocator import keep_freed_memory
from jaxcade.learners import DQNLearner, PrioritizedExperienceLearner


def fill(replay: DataSet, env: envs.Environment) -> None:
    observation, first, steps = env.reset(), np.ones(env.num_envs, bool), []
    for _ in range(200):
        actions = np.random.randint(len(env.spec.actions), size=env.num_envs)
        step = env.step(actions)
        steps.append(Rollout.of_step(observation, first, actions, step))
        observation, first = step.observation, step.ended
    for rollout in itertools.islice(itertools.cycle(steps), replay.max_steps // env.num_envs + 1):
        replay.add_rollout(rollout)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--capacity", type=int, default=1_000_000)
    parser.add_argument("--rounds", type=int, default=15)
    parser.add_argument("--steps", type=int, default=2_000)
    options = parser.parse_args()
    keep_freed_memory()
    loops, speeds, frames = {}, {}, None
    for kind in DQNLearner, PrioritizedExperienceLearner:
        env = envs.make("pong", 16)
        learner = kind.for_env(env, replay_capacity=options.capacity, warmup_steps=1)
        frames = learner.exp_handler.imgs = learner.exp_handler.imgs if frames is None else frames
        fill(learner.exp_handler, env)
        loops[kind], speeds[kind] = HostLoop(env, learner), []
    for _ in range(options.rounds + 1):
        for kind, loop in loops.items():
            started = time.perf_counter()
            list(loop.run(options.steps))
            speeds[kind].append(options.steps / (time.perf_counter() - started))
    plain, prioritized = (np.array(each[1:]) for each in speeds.values())  # the first round compiles
    print(f"Median steps/s: {median(plain):,.0f} uniform, {median(prioritized):,.0f} prioritized")
    low, middle, high = np.quantile(1 - prioritized / plain, [0.25, 0.5, 0.75])
    print(f"Priorities cost {middle:.1%} of the speed (quartiles of the rounds: {low:.1%} and {high:.1%})")


if __name__ == "__main__":
    main()
