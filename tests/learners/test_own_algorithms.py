"""The manual's two algorithms, which use public names alone, learn under both loops and resume exactly."""

import ast
import importlib
import sys
from pathlib import Path

import jax
import numpy as np
import pytest

import jaxcade
from jaxcade import envs
from jaxcade.handlers import evaluate
from jaxcade.networks.files.locating import WEIGHTS
from tests.manual import write_files

pytestmark = pytest.mark.slow
TD3, AUXILIARY = "td3:TD3Learner", "auxiliary:AuxiliaryLearner"
SMALL_TD3 = {"num_envs": 4, "hidden_units": 64, "batch_size": 128, "n_step": 3}


@pytest.fixture(autouse=True)
def in_a_users_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    write_files("docs/adding-a-learner.md", tmp_path)
    yield
    for name in "td3", "auxiliary":
        sys.modules.pop(name, None)


@pytest.mark.parametrize("file", ["td3.py", "auxiliary.py"])
def test_it_imports_only_public_names(file):
    imports = [node for node in ast.parse(Path(file).read_text()).body if isinstance(node, ast.ImportFrom)]
    ours = [node for node in imports if node.module.startswith("jaxcade")]
    assert ours and all(each.name in importlib.import_module(n.module).__all__ for n in ours for each in n.names)


@pytest.mark.parametrize(("suite", "loop"), [("gym", "host"), ("gymnax", "compiled")])
@pytest.mark.parametrize(
    ("learner", "game", "steps", "changes", "least"),  # random play scores -1,200 and 22
    [(TD3, "Pendulum-v1", 20_000, SMALL_TD3, -500), (AUXILIARY, "CartPole-v1", 30_000, {}, 150)],
)
def test_it_learns_resumes_and_its_file_plays_without_it(suite, loop, learner, game, steps, changes, least):
    if suite == "gymnax":
        pytest.importorskip("gymnax")
    half = jaxcade.train(learner, f"{suite}:{game}", steps=steps // 2, out="run", **changes)
    assert f'loop = "{loop}"' in Path("run/config.toml").read_text()
    restored = jaxcade.resume("run").learner
    for each in {"network", "critics"} & vars(restored.state).keys():
        found, saved = (jax.device_get(getattr(learner.state, each)) for learner in (restored, half.learner))
        np.testing.assert_equal(jax.tree.leaves(found), jax.tree.leaves(saved))
    run = jaxcade.resume("run", steps=steps)
    assert learner == TD3 or np.abs(run.learner.state.network.params["auxiliary"]).max() > 0
    for file in Path().glob("*.py"):
        file.unlink()
    sys.modules.pop(learner.partition(":")[0])
    agent = jaxcade.load(Path("run", WEIGHTS))
    assert evaluate(envs.make(f"{suite}:{game}", 8, seed=1), agent, episodes=8).mean > least
