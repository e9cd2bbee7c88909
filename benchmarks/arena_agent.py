"""Trains `pretrained:olympics` on generated arenas, into FOLDER/agent.safetensors. Run it again to go on after a stop.

A compiled loop cannot keep two cores busy in the arena. So each core has a learner of its own, and after every rollout
they all take the mean of their weights. Every second one replays levels, and the first prints how many it passes.
"""

import argparse
import multiprocessing
import os
from multiprocessing.connection import Connection
from pathlib import Path
from statistics import fmean

SETTINGS = {
    "network": "wide",
    "hidden_units": 192,
    "torso": "lstm",
    "optimizer": "arena_coach:muon",
    "learning_rate": 2.5e-3,
    "weight_decay": 0.03,
    "rollout_steps": 32,
    "batch_size": 1024,
    "epochs": 1,
    "discount": 0.985,
    "gae_lambda": 0.85,
    "entropy_bonus": 0.01,
}
COPIES, GUIDANCE = 128, 0.02
SAVE_EVERY = 50
"""Rollouts."""


def work(rank: int, core: int, pipe: Connection, folder: Path, steps: int) -> None:
    os.sched_setaffinity(0, [core])  # before JAX counts its threads
    import jax
    from arena_coach import CoachedLearner, ForPasses

    from jaxcade import envs
    from jaxcade.envs.arena.curriculum import curriculum
    from jaxcade.handlers import CompiledLoop, StateFolder
    from jaxcade.handlers.process.allocator import keep_freed_memory

    keep_freed_memory()
    protocol = envs.ArenaProtocol(resolution=52, action_repeat=3, physics="2019")
    arena = ForPasses.of(curriculum("everything", rank), protocol).replace(id="arena:everything")
    env = envs.make(arena, COPIES, seed=rank, guidance=GUIDANCE, level_replay=rank % 2 == 1 and "outcomes")
    learner = CoachedLearner.for_env(env, annealing_steps=steps, **SETTINGS)
    loop, passes = CompiledLoop(env, learner, COPIES * learner.rollout_steps), []
    with StateFolder(folder / f"learner-{rank}") as states:
        states.restore(loop=loop, learner=learner)
        for rollouts, _ in enumerate(loop.run(steps - loop.step), 1):
            network = learner.cnn.train_state
            own, structure = jax.tree.flatten((network.params, network.constants))
            pipe.send(jax.device_get(own))
            params, constants = jax.tree.unflatten(structure, jax.device_put(pipe.recv()))
            learner.cnn.train_state = network._replace(params=params, constants=constants)
            passes += [info["is_success"] for info in loop.recent_infos]
            if rollouts % SAVE_EVERY == 0 or loop.step >= steps:
                states.save(loop=loop, learner=learner)
                if rank == 0:
                    learner.save(folder / "agent.safetensors")
                    print(f"{loop.step / steps:4.0%} done, and passing {fmean(passes):.1%}", flush=True)
                passes.clear()


def main() -> None:
    cores = sorted(os.sched_getaffinity(0))
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--steps", type=int, default=26_000_000, help="of all the learners together")
    parser.add_argument("--learners", type=int, default=min(2, len(cores)), choices=range(1, len(cores) + 1))
    options, pipes = parser.parse_args(), []
    for rank, core in enumerate(cores[: options.learners]):
        ours, theirs = multiprocessing.Pipe()
        arguments = rank, core, theirs, options.folder, options.steps // options.learners
        multiprocessing.get_context("spawn").Process(target=work, args=arguments).start()
        theirs.close()
        pipes.append(ours)
    try:
        while True:
            means = [sum(each) / len(pipes) for each in zip(*(pipe.recv() for pipe in pipes), strict=True)]
            for pipe in pipes:
                pipe.send(means)
    except EOFError:  # a learner has finished or failed
        for pipe in pipes:
            pipe.close()


if __name__ == "__main__":
    main()
