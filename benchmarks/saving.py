"""What saving costs with a full replay of 1M Atari steps: time, disk and memory.

Random play fills the replay. Then the learner trains, and saves as often as the command line would.
"""

import argparse
import tempfile
import time
from pathlib import Path

import psutil

import envs
from experiments import process
from experiments.config import RunSettings
from handlers import HostLoop, StateFolder
from learners import DQNLearner


def build(game: str, capacity: int) -> dict:
    env = envs.make(game, 16)
    learner = DQNLearner.for_env(env, replay_capacity=capacity, warmup_steps=capacity - 1)
    return {"learner": learner, "loop": HostLoop(env, learner)}


def timed(action, **parts) -> float:
    started = time.perf_counter()
    action(**parts)
    return time.perf_counter() - started


def peak_memory() -> float:
    """In GB; on Linux."""
    [line] = [line for line in Path("/proc/self/status").read_text().splitlines() if line.startswith("VmHWM")]
    return int(line.split()[1]) * 1024 / 1e9


def train_and_save(game: str, capacity: int, saves: int, folder: Path) -> None:
    parts, period = build(game, capacity), RunSettings().save_seconds
    for _ in parts["loop"].run(capacity + 1000):
        pass
    print(f"Memory with a full replay: {psutil.Process().memory_info().rss / 1e9:.2f} GB")
    with StateFolder(folder) as states:
        print(f"Saving all of it at once: {timed(states.save, **parts):.2f} s")
        for _ in range(saves):
            due, step = time.monotonic() + period, parts["loop"].step
            next(progress for progress in parts["loop"].run() if time.monotonic() > due)
            cost = timed(states.save, **parts)
            print(f"Saving {parts['loop'].step - step:,} new steps: {cost:.2f} s, {cost / (cost + period):.1%}")
    print(f"Disk, for both states: {sum(path.stat().st_size for path in folder.rglob('*')) / 1e9:.3f} GB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("game", nargs="?", default="pong")
    parser.add_argument("--capacity", type=int, default=1_000_000)
    parser.add_argument("--saves", type=int, default=2)
    options = parser.parse_args()
    process.keep_freed_memory()
    with tempfile.TemporaryDirectory(dir=".") as scratch:
        train_and_save(options.game, options.capacity, options.saves, Path(scratch))
        with StateFolder(scratch) as states:
            print(f"Restoring: {timed(states.restore, **build(options.game, options.capacity)):.2f} s")
    print(f"Peak memory: {peak_memory():.2f} GB")


if __name__ == "__main__":
    main()
