"""A first look at a machine with an accelerator, in under eight minutes. It downloads nothing.

It prints the emulator's own rate, Stable-Baselines3's if that is installed, and each learner's rate and score. Each
is a process of its own with a time limit, so one that fails or hangs does not cost the others.
"""

import argparse
import importlib.util
import itertools
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median
from typing import NamedTuple

import numpy as np

from jaxcade import envs
from jaxcade.envs.cores import core_count
from jaxcade.experiments.run.folder import METRICS
from jaxcade.experiments.run.logged_scores import read_scores
from jaxcade.learners.settings.presets import large_run

BUDGET_SECONDS, GRACE_SECONDS = 460, 35
LARGE = "pong --preset large --sticky 0"


class Run(NamedTuple):
    command: str
    seconds: int
    """With start-up and compilation."""


RUNS = (
    Run(f"dqn {LARGE} --stop-at-score 18", 90),
    Run(f"ppo {LARGE}", 50),
    Run(f"pqn {LARGE}", 45),
    Run(f"prioritized {LARGE}", 45),
    Run("dqn pong --sticky 0", 15),
    Run("novelty gym:CartPole-v1", 10),
    Run("evolve gym:CartPole-v1", 10),
    Run("a3c gym:CartPole-v1 --workers 2", 15),
    Run("async-q gym:CartPole-v1 --workers 2", 15),
    Run("ppo arena:curriculum --loop compiled", 30),
)


def python(*arguments: object, seconds: float) -> str:
    """Raises RuntimeError with the last line of any trouble."""
    try:
        done = subprocess.run([sys.executable, *map(str, arguments)], capture_output=True, text=True, timeout=seconds)
    except subprocess.TimeoutExpired:
        raise RuntimeError(f"it did not end within {seconds:.0f} s") from None
    if done.returncode:
        raise RuntimeError(done.stderr.strip().rpartition("\n")[2])
    return done.stdout.strip()


def emulator_rate(seconds: float = 3) -> float:
    """With the large preset's games in two groups that take turns, and random actions."""
    rng = np.random.default_rng(0)
    with envs.make("pong", large_run(0).num_envs, sticky=0, groups=2) as env:
        env.reset()
        env.send(np.zeros(env.num_envs, int))
        started, steps = time.perf_counter(), 0
        for group in itertools.cycle(env.groups):
            steps += len(group.receive().reward)
            if (elapsed := time.perf_counter() - started) > seconds:
                break
            group.send(rng.integers(len(env.spec.actions), size=group.num_envs))
    return steps / elapsed


def outcome(folder: Path, limit: float | None) -> str:
    """The rate is the median over the later half of the log."""
    lines = list(map(json.loads, (folder / METRICS).read_text().splitlines()))
    rate, (steps, seconds) = (
        median(line["steps_per_second"] for line in lines[len(lines) // 2 :]),
        read_scores(folder).reached,
    )
    share = f" ({rate / limit:.0%} of the emulator's)" if limit else ""
    score = "no game ended" if lines[-1]["score"] is None else f"score {lines[-1]['score']:.1f}"
    return f"{rate:,.0f} steps/s{share}; {score} after {steps:,.0f} steps, {seconds:.0f} s"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--out", type=Path, help="keep the run folders here")
    parser.add_argument("--only", default="", metavar="TEXT", help="only the commands that have this in them")
    options, deadline = parser.parse_args(), time.monotonic() + BUDGET_SECONDS
    devices = python("-c", "import jax; print(*(each.device_kind for each in jax.devices()))", seconds=60)
    print(f"On {devices}, with {core_count()} cores")
    print(f"The emulator alone: {(limit := emulator_rate()):,.0f} steps/s", flush=True)
    failures = 0

    def report(title: str, seconds: float, measure) -> None:
        nonlocal failures
        try:
            text = measure(min(seconds + GRACE_SECONDS, deadline - time.monotonic()))
        except (OSError, RuntimeError, ValueError) as error:
            text, failures = f"FAILED: {error}", failures + 1
        print(f"{title}: {text}", flush=True)

    def peer(seconds: float) -> str:
        return f"{float(python(Path(__file__).with_name('peer_dqn.py'), 500, 1500, seconds=seconds)):,.0f} steps/s"

    if importlib.util.find_spec("stable_baselines3"):
        report("Stable-Baselines3's DQN, on PyTorch's default device", 30, peer)
    else:
        print('Stable-Baselines3 is left out; pip install ".[bench]" brings it')
    with tempfile.TemporaryDirectory() as scratch:
        for index, run in enumerate(RUNS):

            def train(seconds: float, run: Run = run, out: Path = Path(options.out or scratch, str(index))) -> str:
                limits = "--minutes", run.seconds / 60, "--steps", 10**9, "--eval-episodes", 1, "--save-seconds", 600
                python("-m", "jaxcade", "train", *run.command.split(), *limits, "--out", out, seconds=seconds)
                return outcome(out, limit if " pong" in run.command else None)

            if options.only in run.command:
                report(run.command, run.seconds, train)
    sys.exit(bool(failures))


if __name__ == "__main__":
    main()
