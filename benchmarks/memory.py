"""What the torsos score where one frame is not enough, and what they cost.

Needs the `bench` extra, and for `xland` the `xminigrid` one. Each score is of the last weights, in new games.
"""

import argparse
import json
import tempfile
import time
from pathlib import Path
from statistics import median

import jax
import memory_tasks
import numpy as np
from printing import header, row, with_margin
from run_tables import python
from timing import learning_steps, seconds_of_each, steps_per_second

import jaxcade
from jaxcade import envs
from jaxcade.experiments.algorithms import learner_class
from jaxcade.experiments.run.scorer import Scorer
from jaxcade.handlers import CompiledLoop, HostLoop, Recorder, evaluate
from jaxcade.learners import PolicyTester, PPOLearner
from jaxcade.networks.files.loading import open_weights
from jaxcade.networks.layers.torsos import TORSOS

CARTPOLE, PENDULUM, CUE = (f"jax:memory_tasks:{name}" for name in ("cartpole", "pendulum", "Cue"))
LAST_STEP = "jaxcade.envs.last_step:LastStep"
LENGTHS = 16, 64, 256, 1_024
SAME_WORK = {"torso": "plain-lstm", "layer_norm": False, "rollout_steps": 128, "batch_size": 256, "epochs": 4}
"""With 16 environments and 64 units, as `peer_recurrent.py` has them."""


def trained(folder: Path, algorithm: str, env: str, torso: str | None, seed: int = 0, **limits: object) -> Path:
    out, started = Path(tempfile.mkdtemp(dir=folder), "run"), time.perf_counter()
    run = jaxcade.train(algorithm, env, torso=torso, frame_stack=1, seed=seed, out=out, **limits)
    seconds, cnn = time.perf_counter() - started, open_weights(out / "weights.safetensors")
    games = 10 if "pong" in env else 64
    score = Scorer(cnn, env, games, 1_000).score(cnn, games, 0)
    task = env.rpartition(":")[2] + ", with the last action" * ("wrappers" in limits)
    row(
        task,
        algorithm,
        torso or "none",
        seed,
        f"{run.step:,}",
        f"{seconds:.0f}",
        with_margin(score.mean, score.interval),
    )
    return out


def cartpole(folder: Path) -> None:
    limits = {"loop": "compiled", "stop_at_score": 490, "eval_episodes": 16, "num_envs": 16}
    teacher = trained(folder, "ppo", CARTPOLE, "mingru", steps=2_000_000, **limits)
    for algorithm, steps in ("pupo", 2_000_000), ("pqn", 4_000_000), ("dqn", 400_000):
        trained(folder, algorithm, CARTPOLE, "mingru", steps=steps, **limits)
    trained(folder, "pqn", CARTPOLE, "mingru", steps=4_000_000, wrappers=[LAST_STEP], **limits)
    env = envs.make(CARTPOLE, 16)
    with Recorder(folder / "games", env.spec) as recorder:
        evaluate(env, PolicyTester(1, 2, teacher, seed=0), 48, record=recorder.add)
    trained(folder, "bc", CARTPOLE, "mingru", dataset=folder / "games", steps=1_000_000, eval_every=1_000_000)


def pendulum(folder: Path) -> None:
    trained(folder, "sac", PENDULUM, "mingru", loop="compiled", steps=30_000)


def cue(folder: Path) -> None:
    for torso in *TORSOS, None:
        limits = {"steps": 1_500_000, "stop_at_score": 1, "eval_episodes": 64}
        trained(folder, "ppo", CUE, torso, loop="compiled", num_envs=16, **limits)


def xland(folder: Path) -> None:
    for seed in range(3):
        for torso in "mingru", None:
            trained(folder, "ppo", "xminigrid:MiniGrid-MemoryS8", torso, seed, loop="compiled", steps=1_000_000)


def pong(folder: Path) -> None:
    for torso in "mingru", None:
        trained(folder, "dqn", "python:memory_tasks:flickering_pong", torso, steps=300_000)


def costs(folder: Path) -> None:
    """PPO's steps/s on the cue, and the milliseconds of a gradient through 4,096 steps, by the sequences' length."""
    header("Torso", "Steps/s", *(f"ms at a length of {length:,}" for length in LENGTHS))
    for name, kind in TORSOS.items():
        env = envs.make(CUE, 16)
        learner = learner_class("ppo").for_env(env, torso=name)
        rate = steps_per_second(learning_steps(CompiledLoop(env, learner, 8_192), learner), 3)
        calls = {length: _gradient_call(kind(64), length) for length in LENGTHS}
        row(name, f"{rate:,.0f}", *(f"{1e3 * each:.0f}" for each in seconds_of_each(calls, 3, 2).values()))


def _gradient_call(torso, length: int):
    first = np.zeros((length, 4_096 // length), bool)
    inputs = jax.device_put((torso.blank(first.shape[1]), np.ones((*first.shape, 64), np.float32), first))
    variables = jax.jit(torso.init)(jax.random.key(0), *inputs)
    gradient = jax.jit(jax.grad(lambda variables, inputs: torso.apply(variables, *inputs)[1].sum()))
    return lambda: gradient(variables, inputs)


def peer(folder: Path) -> None:
    env = envs.make(memory_tasks.gym_cartpole, 16)
    learner = PPOLearner.for_env(env, **SAME_WORK)
    counts, script = learning_steps(HostLoop(env, learner), learner), Path(__file__).with_name("peer_recurrent.py")
    rates = [(steps_per_second(counts, 5), json.loads(python(script, 5))) for _ in range(3)]
    ours, theirs = map(median, zip(*rates, strict=True))
    print(f"Recurrent PPO, the same work: {ours:,.0f} / {theirs:,.0f} steps/s = {ours / theirs:.1f}x")


def main() -> None:
    studies = {each.__name__: each for each in (cartpole, pendulum, cue, xland, pong, costs, peer)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", choices=studies)
    study = studies[parser.parse_args().study]
    if study not in (costs, peer):
        header("Task", "Learner", "Torso", "Seed", "Steps", "Seconds", "Evaluation")
    with tempfile.TemporaryDirectory() as folder:
        study(Path(folder))


if __name__ == "__main__":
    main()
