"""Prints environment steps/s and PPO's training steps/s for 1 to 4,096 environments, beside ALE.

It uses whatever devices JAX finds. Needs the `jaxatari` extra.
"""

import argparse
import itertools
from collections.abc import Iterator

import jax
import numpy as np
from timing import learning_steps, steps_per_second

from jaxcade import envs
from jaxcade.envs.ids import is_jax
from jaxcade.handlers import CompiledLoop, HostLoop
from jaxcade.handlers.process.allocator import keep_freed_memory
from jaxcade.learners import PPOLearner

GAMES = ["pong", "jaxatari:pong", "jaxatari-objects:pong", "gymnax:Breakout-MinAtar"]
STEPS_PER_CALL = 8_192


def random_steps(env) -> Iterator[int]:
    """JAX environments play in a compiled scan. What they show is summed, or XLA would not draw it."""
    scans = hasattr(env, "games")
    ticks = max(4, STEPS_PER_CALL // env.num_envs) if scans else 1
    actions = np.random.randint(len(env.spec.actions), size=(64, ticks, env.num_envs))

    def tick(state, actions):
        state, step, _ = env.games.step(state, actions)
        return state, jax.tree.map(lambda part: part.max(), step.observation)

    play = jax.jit(lambda state, actions: jax.lax.scan(tick, state, actions))
    env.reset()
    for call, batch in enumerate(itertools.cycle(actions), 1):
        if scans:
            env.state, _ = jax.block_until_ready(play(env.state, batch))
        else:
            env.step(batch[0])
        yield call * batch.size


def training_steps(env) -> Iterator[int]:
    learner = PPOLearner.for_env(env, warmup_steps=1)
    devices = jax.devices() if env.num_envs % jax.device_count() == 0 else jax.devices()[:1]
    return learning_steps(
        CompiledLoop(env, learner, devices=devices) if is_jax(env.spec.id) else HostLoop(env, learner), learner
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("games", nargs="*", default=GAMES)
    parser.add_argument("--num-envs", type=int, nargs="+", default=[1, 16, 256, 4096])
    parser.add_argument("--seconds", type=float, default=3, help="the least time for each measurement")
    parser.add_argument("--most-emulators", type=int, default=256, help="ALE is left out above this")
    most = 256 if jax.default_backend() == "cpu" else 4096
    parser.add_argument("--most-training-screens", type=int, default=most, help="training from pixels, likewise")
    options = parser.parse_args()
    keep_freed_memory()
    print(f"{jax.device_count()} x {jax.devices()[0].device_kind}, JAX {jax.__version__}")
    print(f"{'':26}{'copies':>8}{'environment':>14}{'training':>12}")
    for game, count in itertools.product(options.games, options.num_envs):
        if is_jax(game) or count <= options.most_emulators:
            with envs.make(game, count) as env:
                alone = steps_per_second(random_steps(env), options.seconds)
                trains = count <= options.most_training_screens or env.spec.parts[0].shape != (84, 84)
                training = f"{steps_per_second(training_steps(env), options.seconds):,.0f}" if trains else "-"
            print(f"{env.spec.id:26}{count:8,}{alone:14,.0f}{training:>12}", flush=True)


if __name__ == "__main__":
    main()
