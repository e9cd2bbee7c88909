"""Times Stable-Baselines3's A2C and our A3C on Pong, in turns, and prints the ratios.

Needs the `bench` extra, Linux, and a machine with nothing else to do. It keeps to two cores.
"""

import argparse
import importlib.util
import os
import subprocess
import sys
import time
from pathlib import Path
from statistics import median
from typing import Any

from jaxcade import envs
from jaxcade.handlers import AsyncLoop
from jaxcade.handlers.process.allocator import keep_freed_memory
from jaxcade.learners import A3CSettings, AsyncA3CLearner

UNTIMED_UPDATES = 10
"""Of each worker, so that all have started and compiled."""
SAME_WORK = {"preset": "paper", "network": "nature", "hidden_units": 512}


def peer(steps: int, in_processes: bool) -> float:
    command = [sys.executable, Path(__file__).with_name("peer_a2c.py"), 800, steps, int(in_processes)]
    return float(subprocess.run(list(map(str, command)), capture_output=True, text=True, check=True).stdout)


def ours(seconds: float, workers: int, num_envs: int, **settings: Any) -> float:
    with envs.make("pong", num_envs, sticky=0) as env:
        loop = AsyncLoop(env, AsyncA3CLearner.for_env(env, **settings), workers)
        started, first_step = None, 0
        for progress in loop.run():
            if started is None and min(loop.updates_by_worker) >= UNTIMED_UPDATES:
                started, first_step = time.perf_counter(), progress.step
            if started and (elapsed := time.perf_counter() - started) >= seconds:
                return (progress.step - first_step) / elapsed
    raise AssertionError("the loop has no end")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=15, help="time for each of our measurements")
    parser.add_argument("--peer-steps", type=int, default=6400, help="steps in each of the peer's")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    if not importlib.util.find_spec("stable_baselines3"):
        parser.error('Stable-Baselines3 is missing; run pip install ".[bench]"')
    keep_freed_memory()
    cores, fast_envs = sorted(os.sched_getaffinity(0)), A3CSettings.ENVS_PER_WORKER["fast"]
    cases = {
        "A2C, environments in its process": (2, lambda: peer(options.peer_steps, False)),
        "A2C, environments in subprocesses": (2, lambda: peer(options.peer_steps, True)),
        "fast, 2 workers": (2, lambda: ours(options.seconds, 2, fast_envs)),
        "fast, 1 worker on one core": (1, lambda: ours(options.seconds, 1, fast_envs)),
        "A2C's network and batch, 2 workers": (2, lambda: ours(options.seconds, 2, 16, **SAME_WORK)),
    }
    speeds: dict[str, list[float]] = {name: [] for name in cases}
    for _ in range(options.rounds):
        for name, (count, measure) in cases.items():
            hold_to(cores[:count])
            speeds[name].append(measure())
            print(f"  {name}: {speeds[name][-1]:,.0f} steps/s", flush=True)
    *peers, two, one, same = medians = [median(each) for each in speeds.values()]
    print(*(f"{name}: {speed:,.0f} steps/s" for name, speed in zip(cases, medians, strict=True)), sep="\n")
    for name, speed in zip(cases, peers, strict=False):
        print(f"Beside {name}: fast {two / speed:.2f}x, the same network and batch {same / speed:.2f}x")
    print(f"2 workers beside 1: {two / one:.2f}x")


def hold_to(cores: list[int]) -> None:
    """Every thread of this process, and with them all that it starts."""
    for thread in Path("/proc/self/task").iterdir():
        os.sched_setaffinity(int(thread.name), cores)


if __name__ == "__main__":
    main()
