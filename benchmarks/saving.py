"""What saving costs with a full replay of 1M Atari steps: time, disk and memory. For Linux.

Random play fills the replay. Then the learner trains, and saves all that the command line would, as often.
"""

import argparse
import gc
import resource
import tempfile
import time
from pathlib import Path

import psutil

from jaxcade.experiments.commands import process
from jaxcade.experiments.run import opening
from jaxcade.experiments.run.config import RunSettings
from jaxcade.handlers.process.allocator import keep_freed_memory


def train_and_save(game: str, capacity: int, saves: int, folder: Path) -> None:
    def timed_save() -> float:
        started = time.monotonic()
        training.save(final=True)
        return time.monotonic() - started

    run = RunSettings(env=game, steps=10 * capacity, out=str(folder))
    changes = {"replay_capacity": capacity, "warmup_steps": capacity - 1}
    with opening.created(run, changes, process.STARTED) as [training]:
        for _ in training.loop.run(capacity + 1000):
            pass
        print(f"Memory with a full replay: {psutil.Process().memory_info().rss / 1e9:.2f} GB", flush=True)
        print(f"Saving all of it at once: {timed_save():.2f} s")
        for _ in range(saves):
            due, step = time.monotonic() + run.save_seconds, training.loop.step
            steps = next(progress.step for progress in training.loop.run() if time.monotonic() > due) - step
            cost = timed_save()
            print(f"Saving {steps:,} new steps: {cost:.2f} s, {cost / (cost + run.save_seconds):.1%} of the time")
    print(f"Disk: {sum(path.stat().st_size for path in folder.rglob('*')) / 1e9:.3f} GB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("game", nargs="?", default="pong")
    parser.add_argument("--capacity", type=int, default=1_000_000)
    parser.add_argument("--saves", type=int, default=2)
    options = parser.parse_args()
    keep_freed_memory()
    with tempfile.TemporaryDirectory(dir=".") as scratch:
        train_and_save(options.game, options.capacity, options.saves, Path(scratch))
        gc.collect()
        started = time.monotonic()
        with opening.reopened([Path(scratch)], {}, started):
            print(f"Resuming: {time.monotonic() - started:.1f} s")
    print(f"Peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9:.2f} GB")


if __name__ == "__main__":
    main()
