import ast
import graphlib
import importlib
import os
import subprocess
import sys
from pathlib import Path

import pytest

LAYERS = ["envs", "networks", "handlers", "learners", "experiments"]
ROOT = Path(__file__).parents[1]


def imported_names(package):
    for path in (ROOT / package).rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                yield from (f"{node.module}.{alias.name}" for alias in node.names)


def imported_packages(package):
    return {name.removeprefix("jaxcade.").split(".")[0] for name in imported_names(package)}


@pytest.mark.parametrize("package", LAYERS)
def test_the_source_never_uses_a_short_name_which_a_user_may_have_taken(package):
    assert not {name.split(".")[0] for name in imported_names(package)} & set(LAYERS)


@pytest.mark.parametrize("package", LAYERS)
def test_a_package_imports_only_from_those_before_it(package):
    assert not set(imported_packages(package)) & set(LAYERS[LAYERS.index(package) + 1 :])


def test_networks_know_nothing_of_environments():
    assert "envs" not in set(imported_packages("networks"))


@pytest.mark.parametrize("package", LAYERS)
def test_every_public_name_exists(package):
    module = importlib.import_module(f"jaxcade.{package}")
    assert all(getattr(module, name) for name in module.__all__)


@pytest.mark.parametrize(
    "command",
    [
        [],
        ["train"],
        ["train", "novelty"],
        ["train", "evolve"],
        ["train", "a3c"],
        ["train", "ppo"],
        ["resume"],
        ["eval"],
        ["testbed"],
        ["train", "iql"],
        ["play"],
        ["report"],
        ["sweep"],
        ["tune"],
        ["export"],
    ],
)
def test_help_does_not_load_jax(command):
    code = "from jaxcade.experiments.cli import main; main()"
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-c", code, *command, "--help"],
        capture_output=True,
        text=True,
        cwd=ROOT,
    )
    assert done.returncode == 0
    assert "usage: jaxcade" in done.stdout
    assert "jax" not in {line.split("|")[-1].strip() for line in done.stderr.splitlines()}


def test_the_logs_leave_an_installed_torch_alone(tmp_path):
    (tmp_path / "torch.py").write_text("print('torch is loaded'); Tensor = None")
    code = "import pathlib, jaxcade.experiments.run.logs as logs; logs.Logs(pathlib.Path(), 0)"
    code += "; print('open'); import torch"
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, cwd=tmp_path, env=environment)
    assert done.stdout.splitlines() == ["open", "torch is loaded"], done.stderr


def test_no_modules_import_each_other_in_a_circle():
    files = {path for package in LAYERS for path in (ROOT / package).rglob("*.py") if path.stem != "__init__"}
    names = {path: ".".join(("jaxcade", *path.relative_to(ROOT).with_suffix("").parts)) for path in files}
    graph = {}
    for path, name in names.items():
        imports = [node for node in ast.walk(ast.parse(path.read_text())) if isinstance(node, ast.ImportFrom)]
        graph[name] = {
            each for node in imports for alias in node.names for each in (node.module, f"{node.module}.{alias.name}")
        }
    assert len(list(graphlib.TopologicalSorter(graph).static_order())) > len(files)


def test_training_imports_nothing_that_only_other_features_need():
    code = "import sys, jaxcade; jaxcade.train, jaxcade.learners.DQNLearner; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"h5py.h5", "imageio", "matplotlib", "ray", "scipy.ndimage", "scipy.special"}.intersection(loaded)
