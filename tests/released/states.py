"""What stored runs hold. As a script, with the release on PYTHONPATH, it makes missing runs and `states.json`."""

import hashlib
import json
import shutil
import tempfile
from contextlib import chdir, suppress
from pathlib import Path

import jax
import numpy as np

from experiments import main, resume

RECORD = Path(__file__).with_suffix(".json")
DATA = Path(__file__).parents[1] / "data"
POLE, JAX_POLE, CUES = "gym:CartPole-v1", "gymnax:CartPole-v1", "jax:tests.jax_toys:CueRecall"
ROLLOUTS = "--num-envs 2 --rollout-steps 8 --warmup-steps 16"
REPLAY = "--num-envs 2 --replay-capacity 100 --batch-size 8 --target-period-steps 48"
RUNS = {
    "ppo-mid-rollout": f"ppo {CUES} {ROLLOUTS} --lstm --batch-size 16 --steps 186",
    "ppo-mid-game": f"tests.jax_toys:Chatty {CUES} --rollout-steps 8 --warmup-steps 16 --batch-size 8 --steps 93",
    "pqn-compiled": f"pqn {CUES} --loop compiled {ROLLOUTS} --lstm --batch-size 16 --steps 176",
    "a3c-mid-rollout": f"a3c {CUES} --loop host {ROLLOUTS} --lstm --steps 74",
    "dqn-wrapped": f"dqn gymnax:MountainCar-v0 --loop compiled {REPLAY} --warmup-steps 40 --frame-stack 2 --steps 446",
    "dqn-warm-up": f"dqn {JAX_POLE} {REPLAY} --warmup-steps 80 --steps 60",
    "a3c-warm-up": f"a3c {JAX_POLE} --loop host --num-envs 2 --rollout-steps 5 --warmup-steps 80 --steps 64",
    "es-warm-up": f"evolve {JAX_POLE} --population 2 --warmup-steps 200 --steps 160",
    "ga-compiled": f"evolve {JAX_POLE} --loop compiled --strategy ga --population 4 --parents 2 --warmup-steps 20 "
    "--steps 500",
    "bc": f"bc {POLE} --dataset dataset-v1 --batch-size 20 --eval-every 100 --eval-episodes 2 --steps 200",
}
NEXT_STOPS = {  # too near for a run that has lost its unfinished rollout, game, warm-up or replay to do as much
    "run-v1-ppo-mid-rollout": 194,
    "run-v1-ppo-mid-game": 99,
    "run-v1-a3c-mid-rollout": 82,
    "run-v1-dqn-wrapped": 476,
    "run-v1-es-warm-up": 300,
}


def opened(name, steps=None):
    """Resumes a copy, in the working folder."""
    for folder in name, "dataset-v1":
        shutil.copytree(DATA / folder, folder, dirs_exist_ok=True)
    return resume(name, steps=steps)


def digest(tree):
    """Of a tree's arrays in their order. Its names and scalars, such as an optimiser's counts, are left out."""
    arrays = [np.asarray(leaf, np.float64).tobytes() for leaf in jax.tree.leaves(tree) if np.ndim(leaf)]
    return hashlib.sha256(b"".join(arrays)).hexdigest()[:12]


def _windows(replay):
    """All that can be sampled, which shows how the entries are linked. So many draws miss none."""
    batch = replay.sample(40 * replay.size, 3, 0.5)
    columns = batch.states, batch.actions, batch.discounts, batch.next_states
    return np.unique(np.hstack([np.reshape(each, (len(each), -1)) for each in columns]), axis=0)


def facts(learner):
    cnn, state = learner.cnn, learner.cnn.train_state
    found = {f"metrics.{name}": value for name, value in learner.metrics().items()}
    found |= {"variables": digest(cnn.get_variables()), "needs_calibration": bool(cnn.needs_calibration)}
    if generations := getattr(learner, "generations", None):
        return found | {
            "judged": generations.judged,
            "champion": digest(generations.champion),
            "last_scores": digest(np.array(generations.last_scores)),
            "strategy": digest(generations.state),
        }
    found |= {name: digest(getattr(state, name)) for name in ("params", "optimizer", "average", "target")}
    if hasattr(learner, "costList"):
        found |= {"costList": digest(np.array(learner.costList)), "epsilon": learner.action_handler.curr_rand_val}
    if hasattr(learner, "shared_steps"):
        found["shared_steps"] = learner.shared_steps
    replay = getattr(learner, "exp_handler", None)
    if replay is not None and replay.size:
        found |= {"replay.size": replay.size, "replay.top": replay.top, "replay.last_phi": digest(replay.last_phi())}
        for name in "imgs", "actions", "rewards", "terminal":
            found[f"replay.{name}"] = digest(getattr(replay, name)[: replay.size])
        found["replay.windows"] = digest(_windows(replay))
    if hasattr(replay, "tree"):
        found["replay.priorities"] = digest(replay.tree.priorities[: replay.size])
    if hasattr(learner, "bonus"):
        frames = np.concatenate([replay.imgs[:3], np.float32([[2, -3, 0.2, 3], [0, 1, 0, 1]])])
        found |= {f"novelty.{index}": float(each) for index, each in enumerate(learner.bonus.visit(frames))}
    return found


def progress(learner):
    """What no random draw decides."""
    names = ["epsilon", "target_copies"] + ["updates"] * (not hasattr(learner, "generations"))
    found = {name: value for name, value in learner.metrics().items() if name in names}
    return found | {"needs_calibration": bool(learner.cnn.needs_calibration)}


def _store(name, line):
    shutil.copytree(DATA / "dataset-v1", "dataset-v1", dirs_exist_ok=True)
    with suppress(SystemExit):
        main("train", *line.split(), "--hidden-units", "4", "--log-every", "200", "--out", name)
    config = Path(name, "config.toml")
    config.write_text(config.read_text().replace(f"{Path.cwd()}/", ""))
    first_state = min(Path(name).glob("state/*.json")).name
    shutil.copytree(name, DATA / name, ignore=shutil.ignore_patterns("*.png", "events*", "lock", "best*", first_state))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        for name, line in RUNS.items():
            if not (DATA / f"run-v1-{name}").exists():
                _store(f"run-v1-{name}", line)
        record = {path.name: facts(opened(path.name)) for path in sorted(DATA.glob("run-v1*"))}
        record |= {f"{name} at {steps}": progress(opened(name, steps)) for name, steps in NEXT_STOPS.items()}
    RECORD.write_text("{\n" + ",\n".join(f'"{name}": {json.dumps(each)}' for name, each in record.items()) + "\n}\n")
