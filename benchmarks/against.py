"""Times each loop beside another checkout of jaxcade, such as the last release. The two take turns.

git archive RELEASE | tar -x -C /some/folder && python benchmarks/against.py /some/folder
"""

import argparse
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from timing import learning_steps, steps_per_second

LEARNERS = {
    "dqn": "DQNLearner",
    "prioritized": "PrioritizedExperienceLearner",
    "novelty": "NoveltyLearner",
    "pqn": "PQNLearner",
    "ppo": "PPOLearner",
    "a3c": "AsyncA3CLearner",
    "async-q": "AsyncTargetLearner",
    "evolve": "EvolutionLearner",
    "bc": "BCLearner",
}
CASES = [
    *(f"host {name} gym:CartPole-v1" for name in LEARNERS if name != "bc"),
    *(f"host {name} pong" for name in ("dqn", "prioritized", "novelty", "ppo")),
    *(f"compiled {name} gymnax:CartPole-v1" for name in ("dqn", "pqn", "ppo", "evolve")),
    "compiled dqn gymnax:Breakout-MinAtar",
    "async a3c pong",
    "offline bc gym:CartPole-v1",
    "legacy dqn breakout",
]


def step_counts(loop: str, algorithm: str, game: str) -> Iterator[int]:
    from jaxcade import envs, handlers, learners
    from jaxcade.handlers.process.allocator import keep_freed_memory

    keep_freed_memory()
    if loop == "legacy":
        host = handlers.GameHandler(game, False, 4, learner := learners.DQNLearner(4, 4), seed=0)
        while True:
            host.run_one_game(learner, max_episode_frame=80)
            yield from [host.total_frame_count // 4] * bool(learner.costList)
    env = envs.make(game, 8 if loop == "async" else 16)
    learner = getattr(learners, LEARNERS[algorithm]).for_env(env)
    if loop == "offline":
        with tempfile.TemporaryDirectory() as folder:
            with handlers.Recorder(folder, env.spec) as recorder:
                handlers.evaluate(env, learners.PolicyTester(1, 2, learner.cnn, 1), 64, record=recorder.add)
            running = handlers.OfflineLoop(env, learner, folder)
    else:
        running = getattr(handlers, f"{loop.title()}Loop")(env, learner)
    yield from learning_steps(running, learner)


def serve(case: str) -> None:
    """Answers each line of input, a number of seconds, with the steps per second."""
    counts = step_counts(*case.split())
    for line in sys.stdin:
        print(steps_per_second(counts, float(line)), flush=True)


def compare(case: str, other: Path, rounds: int, seconds: float) -> None:
    def start(checkout: Path) -> subprocess.Popen:
        command, environment = [sys.executable, __file__, "--serve", case], os.environ | {"PYTHONPATH": str(checkout)}
        return subprocess.Popen(command, env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)

    with start(other) as old, start(Path(__file__).parents[1]) as new:
        for each in old, new:  # both warm up at once
            print(1, file=each.stdin, flush=True)
        for each in old, new:
            each.stdout.readline()
        speeds = []
        for each in [old, new] * rounds:
            print(seconds, file=each.stdin, flush=True)
            speeds.append(float(each.stdout.readline()))
    theirs, ours = speeds[::2], speeds[1::2]
    ratios = sorted(new / old for old, new in zip(theirs, ours, strict=True))
    spread = f"{median(ratios):.2f} ({ratios[0]:.2f} to {ratios[-1]:.2f})"
    print(f"{case:40} {median(theirs):>10,.0f} -> {median(ours):>10,.0f} steps/s: {spread}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("other", nargs="?", type=Path, help="the other checkout")
    parser.add_argument("--only", nargs="+", default=[""], help="the cases whose names hold any of these words")
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--seconds", type=float, default=1)
    parser.add_argument("--serve", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.serve:
        return serve(options.serve)
    for case in CASES:
        if any(word in case for word in options.only):
            compare(case, options.other, options.rounds, options.seconds)


if __name__ == "__main__":
    main()
