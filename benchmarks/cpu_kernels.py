"""Times a whole DQN update with the CPU kernels and without, in turn. What they skip depends on the game."""

import argparse
import os

import jax
from dqn import SAME_WORK
from timing import seconds_of_each

from jaxcade import envs
from jaxcade.handlers import HostLoop
from jaxcade.handlers.process.allocator import keep_freed_memory
from jaxcade.learners import DQNLearner
from jaxcade.learners.dqn import q_step
from jaxcade.networks.kernels.library import has_kernels

WARMUP_STEPS = 2_000


def compare(game: str, preset: str, updates: int, rounds: int, **changes) -> None:
    with envs.make(game, 8) as env:
        learner = DQNLearner.for_env(env, preset, warmup_steps=WARMUP_STEPS, **changes)
        list(HostLoop(env, learner).run(WARMUP_STEPS + updates * learner.settings.update_period_steps))
    cnn, calls, hyperparameters = learner.cnn, {}, learner.algorithm.now(learner.state).hyperparameters
    arguments = learner.exp_handler.sample(learner.settings.batch_size), 1.0, cnn.key, hyperparameters
    for switch in "0", "1":
        os.environ["JAXCADE_KERNELS"] = switch
        jax.clear_caches()
        update = q_step.lower(cnn.optimizer, cnn.train_state, *arguments).compile()
        calls[switch] = repeater(update, cnn.copy().train_state, arguments)
    plain, ours = seconds_of_each(calls, rounds, repeats=5).values()
    print(f"{preset} on {game}: {plain * 1e3:.1f} ms without, {ours * 1e3:.1f} with: {plain / ours:.2f}x", flush=True)


def repeater(update, state, arguments):
    def call():
        nonlocal state
        state, metrics = update(state, *arguments)
        return metrics

    return call


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("games", nargs="*", default=["pong", "battle_zone"])
    parser.add_argument("--updates", type=int, default=100, help="updates before the timing")
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    if not has_kernels():
        parser.error("the kernels are not in use here; they need a C++ compiler and a processor with AVX2")
    keep_freed_memory()
    for game in options.games:
        compare(game, "fast", options.updates, options.rounds)
        compare(game, "nature", options.updates, options.rounds, **SAME_WORK)


if __name__ == "__main__":
    main()
