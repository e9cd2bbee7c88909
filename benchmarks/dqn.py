"""Times Stable-Baselines3's DQN and ours, one after the other, and prints the ratios.

Needs the `bench` extra, and a machine with nothing else to do.
"""

import argparse
import importlib.util
import json
import tempfile
from pathlib import Path
from statistics import median

from results import PONG, TABLES
from run_tables import python

PEER_STEPS_TO_18 = 1_060_000
"""From the RL Zoo's published Pong run: when its last 20 games first averaged 18."""
UNTIMED_STEPS = 500
TO_18 = TABLES["pong"].rows[0]
"""A seed that has not won by its last step counts as never winning."""
SAME_WORK = {
    "optimizer": "adam",
    "learning_rate": 1e-4,
    "optimizer_decay": 0.999,
    "optimizer_epsilon": 1e-8,
    "max_gradient_norm": 10,
    "target_period_steps": 1000,
    "replay_capacity": 100_000,
    "epsilon_start": 0.01,
    "epsilon_end": 0.01,
}
"""What makes the `nature` preset into the peer's DQN."""


def train(command: str, out: Path) -> list[dict]:
    python("-m", "jaxcade", "train", *command.split(), "--out", out)
    return [json.loads(line) for line in (out / "metrics.jsonl").read_text().splitlines()]


def compare_same_work(steps: int, rounds: int, folder: Path) -> float:
    """Returns the peer's steps/s."""
    peer, ours = [], []
    flags = " ".join(f"--{name.replace('_', '-')} {value}" for name, value in SAME_WORK.items())
    flags += f" --preset nature --num-envs 1 --warmup-steps {UNTIMED_STEPS // 2} --log-every {UNTIMED_STEPS}"
    for index in range(rounds):
        peer.append(float(python(Path(__file__).with_name("peer_dqn.py"), UNTIMED_STEPS, steps)))
        first, *_, last = train(f"dqn {PONG} {flags} --steps {UNTIMED_STEPS + steps}", folder / f"same-{index}")
        ours.append((last["step"] - first["step"]) / (last["seconds"] - first["seconds"]))
        print(f"  Stable-Baselines3 {peer[-1]:.1f} steps/s, jaxcade {ours[-1]:.1f}", flush=True)
    print(f"The same work: {median(ours):.1f} / {median(peer):.1f} steps/s = {median(ours) / median(peer):.2f}x")
    return median(peer)


def compare_time_to_18(seeds: int, peer_speed: float, folder: Path) -> None:
    times, first = [], TO_18.seeds[0]
    for seed in range(first, first + seeds):
        last = train(f"{TO_18.command} --seed {seed}", TO_18.folder(folder, seed))[-1]
        times.append(last["seconds"] if last["score"] >= 18 else float("inf"))
        print(
            f"  seed {seed}: {last['score']:.1f} after {last['step']:,} steps, {last['seconds']:.0f} s",
            flush=True,
        )
    projected = PEER_STEPS_TO_18 / peer_speed
    print(f"Pong to 18: {projected:,.0f} s projected / {median(times):.0f} s = {projected / median(times):.1f}x")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=2000, help="steps to time in each round of the same work")
    parser.add_argument("--rounds", type=int, default=3, help="rounds of the same work")
    parser.add_argument("--seeds", type=int, default=len(TO_18.seeds), help="Pong runs to 18; 0 skips them")
    parser.add_argument("--out", type=Path, help="keep the run folders here")
    options = parser.parse_args()
    if not importlib.util.find_spec("stable_baselines3"):
        parser.error('Stable-Baselines3 is missing; run pip install ".[bench]"')
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.out or Path(scratch)
        peer_speed = compare_same_work(options.steps, options.rounds, folder)
        if options.seeds:
            compare_time_to_18(options.seeds, peer_speed, folder)


if __name__ == "__main__":
    main()
