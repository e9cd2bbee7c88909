"""Kills a real training process at seeded random moments, resumes it, and compares it with a run left alone.

The tests do this 5 times. For 100: python -m tests.kill_drill
"""

import argparse
import json
import random
import sys
import tempfile
import time
from pathlib import Path

from tests.forked import Forked

JAXCADE = [sys.executable, "-c", "from jaxcade.experiments.cli import main; main()"]
ROOT = Path(__file__).parents[1]
TRAIN = """train dqn breakout --exact --num-envs 2 --warmup-steps 40 --replay-capacity 1500 --batch-size 8
    --hidden-units 32 --target-period-steps 64 --epsilon-end 0.3 --epsilon-steps 1000 --log-every 20"""


def start(line, devices=1):
    return Forked(line, ROOT, devices)


def finish(line):
    process = start(line)
    out, err = process.communicate()
    assert process.returncode == 0 and "warning" not in err, err
    return out


def logged(run):
    """Both logs without their times. Fails on a row that is torn, doubled or out of order."""
    texts = [Path(run, name).read_text() for name in ("episodes.csv", "metrics.jsonl")]
    assert all(text.endswith("\n") for text in texts if text)
    games = [tuple(map(float, line.split(","))) for line in texts[0].splitlines()[1:]]
    metrics = [json.loads(line) for line in texts[1].splitlines()]
    for times in [game[:2] for game in games], [(line["step"], line["seconds"]) for line in metrics]:
        assert all(list(column) == sorted(column) for column in zip(*times, strict=True))
    assert len({line["step"] for line in metrics}) == len(metrics)
    untimed = [{name: line[name] for name in line if "second" not in name} for line in metrics]
    return [(step, score, length) for step, _, score, length in games], untimed


def drill(folder, kills, seed=0):
    """Returns the steps of the whole run, and how many kills interrupted a save."""
    rng, killed, calm = random.Random(seed), folder / "killed", folder / "calm"
    start_up, interrupted_saves = None, 0
    finish("--help")  # so that the fork server's own start is not timed
    for _ in range(kills):
        began = time.monotonic()
        process = start(f"resume {killed}" if start_up else f"{TRAIN} --steps 1e9 --save-seconds 0.02 --out {killed}")
        if start_up and rng.random() < 0.2:
            time.sleep(rng.uniform(0.2, 1) * start_up)  # while it restores, or cuts the logs
        else:
            assert (line := process.stderr.readline()).startswith("step "), line + process.communicate()[1]
            start_up = time.monotonic() - began
            time.sleep(rng.uniform(0, 3))
        process.kill()
        assert "warning" not in process.communicate()[1] and process.returncode == -9
        interrupted_saves += any(killed.rglob("*.partial")) or len(list(killed.glob("state/*.json"))) > 2
        metrics = logged(killed)[1]
    steps = (metrics[-1]["step"] if metrics else 0) + 400
    finish(f"resume {killed} --steps {steps} --save-seconds 60")
    finish(f"{TRAIN} --steps {steps} --out {calm}")
    assert logged(killed) == logged(calm)
    for name in "weights.safetensors", "best.safetensors":
        assert (killed / name).read_bytes() == (calm / name).read_bytes()
    assert not any(killed.rglob("*.partial"))
    return steps, interrupted_saves


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        steps, interrupted_saves = drill(Path(scratch), options.kills, options.seed)
    print(f"{options.kills} kills, at least {interrupted_saves} of them in the middle of a save.")
    print(f"After {steps:,} steps the weights and the logs equal those of a run left alone.")
