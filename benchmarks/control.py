"""SAC and PPO on HalfCheetah, beside Stable-Baselines3's: the speed of the same work, and the score in the same time.

Needs the `bench` and `mujoco` extras, and a machine with nothing else to do.
"""

import argparse
import json
import tempfile
from pathlib import Path
from statistics import median

from dqn import train
from printing import header, row
from run_tables import python
from timing import learning_steps, steps_per_second

from jaxcade import envs
from jaxcade.handlers import HostLoop
from jaxcade.learners import SACLearner

GAME = "HalfCheetah-v5"
SAME_WORK = {
    "hidden_units": 256,
    "batch_size": 256,
    "batch_norm": False,
    "critic_batches": 1,
    "n_step": 1,
    "update_period_steps": 1,
    "learning_rate": 3e-4,
    "target_rate": 0.005,
    "warmup_steps": 100,
}
"""What makes our SAC into the peer's: dense layers of 256 and 256, and a batch of 256 for each step."""


def peer(algorithm: str, seconds: float) -> dict[str, float]:
    return json.loads(python(Path(__file__).with_name("peer_control.py"), algorithm, GAME, seconds).splitlines()[-1])


def compare_same_work(seconds: float, rounds: int) -> None:
    env = envs.make(f"gym:{GAME}", 8)
    learner = SACLearner.for_env(env, **SAME_WORK)
    counts = learning_steps(HostLoop(env, learner), learner)
    rates = [(steps_per_second(counts, seconds), peer("sac", seconds)["rate"]) for _ in range(rounds)]
    ours, theirs = map(median, zip(*rates, strict=True))
    print(f"SAC, the same work: {ours:.0f} / {theirs:.0f} steps/s = {ours / theirs:.2f}x", flush=True)


def compare_scores(algorithm: str, minutes: float) -> None:
    with tempfile.TemporaryDirectory() as folder:
        last = train(f"{algorithm} gym:{GAME} --minutes {minutes}", Path(folder))[-1]
        ours = json.loads(python("-m", "jaxcade", "eval", Path(folder, "weights.safetensors"), "--json"))["mean"]
    theirs = peer(algorithm, 60 * minutes)
    steps = f"{last['step']:,}", f"{theirs['rate'] * 60 * minutes:,.0f}"
    row(algorithm, f"{ours:,.0f}", steps[0], f"{theirs['score']:,.0f}", steps[1], f"**{ours / theirs['score']:.2f}**")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=8, help="of each round of the same work")
    parser.add_argument("--rounds", type=int, default=3, help="0 skips the same work")
    parser.add_argument("--minutes", type=float, default=30, help="for each of the runs to a score")
    parser.add_argument("--algorithms", nargs="*", default=["sac", "ppo"], choices=["sac", "ppo"], help="of those runs")
    options = parser.parse_args()
    if options.rounds:
        compare_same_work(options.seconds, options.rounds)
    header("Learner", "Our score", "Our steps", "The peer's score", "Its steps", "Ratio of scores")
    for algorithm in options.algorithms:
        compare_scores(algorithm, options.minutes)


if __name__ == "__main__":
    main()
