"""Prints the arena's steps/s with a camera and with rays alone, beside threaded ALE in the same run."""

import argparse
from statistics import median

from environments import random_steps
from timing import steps_per_second

from jaxcade import envs
from jaxcade.envs.arena import Arena
from jaxcade.envs.arena.curriculum import curriculum
from jaxcade.handlers.process.allocator import keep_freed_memory

MOST_OBJECTS = 8


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--num-envs", type=int, default=64)
    parser.add_argument("--seconds", type=float, default=5)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    keep_freed_memory()
    plans = [plan for plan in curriculum("curriculum") if len(plan.items) <= MOST_OBJECTS]
    games = {
        "ALE Pong": "pong",
        "arena, 84x84 camera": Arena.of(plans),
        "arena, 9 rays": Arena.of(plans, envs.ArenaProtocol(resolution=0, rays=4)),
    }
    counts = {name: random_steps(envs.make(game, options.num_envs)) for name, game in games.items()}
    rounds = [{name: steps_per_second(counts[name], options.seconds) for name in games} for _ in range(options.rounds)]
    for name in games:
        ratios = [each[name] / each["ALE Pong"] for each in rounds]
        rate = median(each[name] for each in rounds)
        print(f"{name:22}{rate:10,.0f} steps/s{median(ratios):8.1f}x ({min(ratios):.1f} to {max(ratios):.1f})")


if __name__ == "__main__":
    main()
