"""Whether sampling slows as the replay grows, and whether memory grows in a long run. It needs about 9 GB."""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil
from priorities import fill
from timing import seconds_of_each

from jaxcade import envs
from jaxcade.experiments.run.logged_scores import read_scores
from jaxcade.handlers import DataSet, PrioritizedDataSet

BATCH, N_STEP = 32, 3


def compare_sampling(capacities: list[int]) -> None:
    env, calls = envs.make("pong", 16), {}
    for capacity in capacities:
        replay = PrioritizedDataSet(84, 84, np.random.RandomState(0), capacity)
        fill(replay, env)
        calls["uniform", capacity] = lambda replay=replay: DataSet.sample(replay, BATCH, N_STEP)
        calls["by priority", capacity] = lambda replay=replay: replay.sample_by_priority(BATCH, N_STEP)
    seconds = seconds_of_each(calls, rounds=15, repeats=100)
    for kind in "uniform", "by priority":
        small, large = (seconds[kind, capacity] * 1e6 for capacity in capacities)
        print(f"A batch, {kind}: {small:.0f} us of {capacities[0]:,} steps,", end=" ")
        print(f"{large:.0f} us of {capacities[1]:,} ({large / small - 1:+.0%})")


def watch_memory(env: str, steps: int) -> None:
    with tempfile.TemporaryDirectory() as out:
        command = sys.executable, "-m", "jaxcade", "train", "dqn", env, "--steps", str(steps), "--out", out
        run, peaks = psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL), np.zeros(10)
        while run.poll() is None:
            tenth = min(9, int(10 * read_scores(Path(out)).reached[0] / steps))
            peaks[tenth] = max(peaks[tenth], run.memory_info().rss / 1e6)
            time.sleep(1)
    print(f"MB in each tenth of {steps:,} steps of {env}:", *(f"{peak:.0f}" for peak in peaks))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--capacities", type=int, nargs=2, default=[100_000, 1_000_000])
    parser.add_argument("--env", default="gym:CartPole-v1", help="for the long run")
    parser.add_argument("--steps", type=int, default=1_000_000, help="of the long run; 0 skips it")
    options = parser.parse_args()
    compare_sampling(options.capacities)
    if options.steps:
        watch_memory(options.env, options.steps)


if __name__ == "__main__":
    main()
