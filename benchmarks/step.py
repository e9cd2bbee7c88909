"""Where a DQN step's time goes on Pong, and how near its update comes to this machine's matrix unit."""

import argparse
import os
import time
from math import prod
from unittest import mock

import jax
import jax.numpy as jnp
import numpy as np
import peer_flax
from dqn import SAME_WORK
from jax.extend.core import subjaxprs
from jax.interpreters.partial_eval import dce_jaxpr
from timing import Stopwatch, seconds_of_each

from jaxcade import envs
from jaxcade.envs.cores import core_count
from jaxcade.handlers import HostLoop
from jaxcade.handlers.process.allocator import keep_freed_memory
from jaxcade.learners import DQNLearner, dqn

PEAK_SIDE = 1536
WARMUP_STEPS = 256


def profile(title: str, preset: str, num_envs: int, steps: int, rounds: int, **changes) -> None:
    env = envs.make("pong", num_envs)
    learner = DQNLearner.for_env(env, preset, warmup_steps=WARMUP_STEPS, **changes)
    loop = HostLoop(env, learner)
    list(loop.run(2 * WARMUP_STEPS))
    print(f"\n{title}")
    list(loop.run(steps))  # a new network's layers are less sparse than those of a long run
    products = compare_update(learner, rounds, with_peer=preset == "nature")
    emulator = emulator_seconds(env, steps // 2)
    env.reset()
    list(loop.run(WARMUP_STEPS))  # compiles again
    overlapped = seconds_per_step(loop, steps)
    limit = 1 / (emulator + products)
    print(f"  The limit, of the emulator on all cores and all products at the peak, is {limit:,.0f} steps/s.", end=" ")
    print(f"The loop makes {1 / overlapped / limit:.0%} of that.")
    spent = watch_parts(env, learner)
    in_turn = seconds_per_step(loop, steps)
    parts = {name: seconds / steps for name, seconds in spent.most_common()}
    for name, seconds in (parts | {"all else": in_turn - sum(parts.values())}).items():
        print(f"  {name:<9}{seconds * 1e6:7,.0f} us a step {seconds / in_turn:5.0%}")
    print(f"  One after the other that is {1 / in_turn:,.0f} steps/s. The loop overlaps them: {1 / overlapped:,.0f}.")


def compare_update(learner: DQNLearner, rounds: int, with_peer: bool) -> float:
    """Gives the seconds that a step's matrix products, in acting and learning, would take at the peak."""
    cnn, batch = learner.cnn, learner.exp_handler.sample(learner.settings.batch_size)
    now = learner.algorithm.now(learner.state).hyperparameters
    square, multiply = jnp.ones((PEAK_SIDE, PEAK_SIDE)), jax.jit(jnp.matmul)
    calls = {"ours": lambda: cnn.update(batch), "peak": lambda: multiply(square, square)}
    if with_peer:
        calls["peer"] = peer_flax.updater(cnn.outputNum, batch)
    seconds = seconds_of_each(calls, rounds, repeats=5)
    with mock.patch.dict(os.environ, JAXCADE_KERNELS="0"):  # so that all products count, also those that are skipped
        jax.clear_caches()
        gradients = jax.make_jaxpr(dqn.td_gradients, 0)(cnn.optimizer, cnn.train_state, batch, 1.0, cnn.key, now)
        acting = jax.make_jaxpr(cnn.module.apply)(cnn.train_state.variables, batch.states[:1])
    jax.clear_caches()
    work = multiplications(gradients.jaxpr) * 2
    rate, peak = work / seconds["ours"] / 1e9, 2 * PEAK_SIDE**3 / seconds["peak"] / 1e9
    print(f"  An update: {seconds['ours'] * 1e3:.1f} ms for {work / 1e9:.2f} GFLOP of matrix products,", end=" ")
    print(f"{rate / peak:.0%} of the measured peak of {peak:.0f} GFLOP/s")
    if with_peer:
        print(f"  In plain Flax and Optax: {seconds['peer'] * 1e3:.1f} ms, {seconds['peer'] / seconds['ours']:.2f}x")
    return (work / learner.settings.update_period_steps + multiplications(acting.jaxpr) * 2) / peak / 1e9


def emulator_seconds(env: envs.Environment, steps: int) -> float:
    """For one step, with the work spread evenly over the cores."""
    started = time.process_time()
    for actions in np.random.default_rng(0).integers(len(env.spec.actions), size=(steps // env.num_envs, env.num_envs)):
        env.step(actions)
    return (time.process_time() - started) / steps / core_count()


def multiplications(jaxpr) -> int:
    """In the matrix products whose results are used. On a CPU, convolutions are such products."""
    jaxpr, _ = dce_jaxpr(jaxpr, [True] * len(jaxpr.outvars))
    count = sum(map(multiplications, subjaxprs(jaxpr)))
    for equation in jaxpr.eqns:
        if equation.primitive is jax.lax.dot_general_p:
            summed_axes = equation.params["dimension_numbers"][0][0]
            count += equation.outvars[0].aval.size * prod(equation.invars[0].aval.shape[i] for i in summed_axes)
    return count


def watch_parts(env: envs.Environment, learner: DQNLearner) -> Stopwatch:
    """Makes each part finish before the next one starts."""
    send, receive, results = env.send, env.receive, []
    env.send, env.receive = lambda actions: (send(actions), results.append(receive())), results.pop
    spent = Stopwatch()
    spent.watch("emulator", env, "send")
    spent.watch("acting", learner, "act")
    spent.watch("replay", learner.exp_handler, "add_rollout")
    spent.watch("replay", learner.exp_handler, "sample")
    spent.watch("update", dqn, "q_step")
    return spent


def seconds_per_step(loop: HostLoop, steps: int) -> float:
    started = time.perf_counter()
    list(loop.run(steps))
    return (time.perf_counter() - started) / steps


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=8_000, help="steps to time; a tenth as many of Nature DQN")
    parser.add_argument("--rounds", type=int, default=15, help="rounds of updates")
    options = parser.parse_args()
    keep_freed_memory()
    profile("The fast preset, 16 environments", "fast", 16, options.steps, options.rounds)
    profile("Nature DQN with Adam, 1 environment", "nature", 1, options.steps // 10, options.rounds, **SAME_WORK)


if __name__ == "__main__":
    main()
