"""What stored runs hold. `states.json` has these facts as the first release gave them."""

import hashlib
import shutil
from pathlib import Path

import jax
import numpy as np

from jaxcade import resume

RECORD = Path(__file__).with_suffix(".json")
DATA = Path(__file__).parents[1] / "data"
NEXT_STOPS = {  # too near for a run that has lost its unfinished rollout, game, warm-up or replay to do as much
    "run-v1-ppo-mid-rollout": 194,
    "run-v1-a3c-mid-rollout": 82,
    "run-v1-dqn-wrapped": 476,
    "run-v1-es-warm-up": 300,
}


def opened(name, steps=None):
    """Resumes a copy, in the working folder."""
    for folder in name, "dataset-v1":
        shutil.copytree(DATA / folder, folder, dirs_exist_ok=True)
    return resume(name, steps=steps).learner


def digest(tree):
    """Of a tree's arrays in their order. Its names and scalars, such as an optimiser's counts, are left out."""
    arrays = [np.asarray(leaf, np.float64).tobytes() for leaf in jax.tree.leaves(tree) if np.ndim(leaf)]
    return hashlib.sha256(b"".join(arrays)).hexdigest()[:12]


def _windows(replay):
    """All that can be sampled, which shows how the entries are linked. So many draws miss none."""
    batch = replay.sample(40 * replay.size, 3, 0.5)
    columns = batch.states, batch.actions, batch.discounts, batch.next_states
    return np.unique(np.hstack([np.reshape(each, (len(each), -1)) for each in columns]), axis=0)


def _novelty(learner, frames):
    if hasattr(learner.bonus, "get_state"):
        return learner.bonus.visit(frames)
    return learner.bonus.visit(jax.tree.map(np.array, learner.state.visits), frames)[1]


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
        found |= {f"novelty.{index}": float(each) for index, each in enumerate(_novelty(learner, frames))}
    return found


def progress(learner):
    """What no random draw decides."""
    names = ["epsilon", "target_copies"] + ["updates"] * (not hasattr(learner, "generations"))
    found = {name: value for name, value in learner.metrics().items() if name in names}
    return found | {"needs_calibration": bool(learner.cnn.needs_calibration)}
