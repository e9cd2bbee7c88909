"""Seconds from the command to its help, its first step and its first update, with a cold and a warm cache."""

import argparse
import json
import os
import sys
import tempfile
from pathlib import Path
from statistics import median
from subprocess import run
from timeit import timeit

JAXCADE = sys.executable, "-m", "jaxcade"
GAMES = {"pong": 4_100, "gym:CartPole-v1": 1_100}
"""With steps enough to end the warm-up."""


def first_step_and_update(env: str, folder: str) -> tuple[float, float]:
    out = Path(tempfile.mkdtemp(dir=folder))
    command = *JAXCADE, "train", "dqn", env, "--steps", str(GAMES[env]), "--log-every", "8", "--out", out
    run(command, check=True, capture_output=True, env=os.environ | {"XDG_CACHE_HOME": folder})
    lines = [json.loads(line) for line in (out / "metrics.jsonl").read_text().splitlines()]
    return lines[0]["seconds"], next(line["seconds"] for line in lines if line["updates"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    rounds = range(parser.parse_args().rounds)
    for command in ["--help"], ["train", "dqn", "--help"]:
        times = [
            timeit(lambda c=command: run([*JAXCADE, *c], check=True, capture_output=True), number=1) for _ in rounds
        ]
        print(f"jaxcade {' '.join(command)}: {median(times):.2f} s")
    for env in GAMES:
        with tempfile.TemporaryDirectory() as folder:
            cold = first_step_and_update(env, folder)
            warm = map(median, zip(*(first_step_and_update(env, folder) for _ in rounds), strict=True))
        for cache, (step, update) in ("cold", cold), ("warm", warm):
            print(f"{env}, {cache}: the first step after {step:.1f} s, the first update after {update:.1f} s")


if __name__ == "__main__":
    main()
