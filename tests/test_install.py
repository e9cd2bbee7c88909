"""Installs the project as users do, and runs it far from the checkout.

The new environments borrow this one's dependencies, which `.ci/run` installs from scratch.
"""

import json
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

from tests.every_learner import exhaustive_but

ROOT = Path(__file__).parents[1]
PARTS = ["jaxcade", "envs", "networks", "handlers", "learners", "experiments"]
POLE = "import gymnasium; gymnasium.register('Pole-v0', 'gymnasium.envs.classic_control:CartPoleEnv')"
BODY = """import flax.linen as nn
class Body(nn.Module):
    def __call__(self, x):
        return x
"""


def run(*command, cwd):
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.slow
@pytest.mark.parametrize("source", exhaustive_but(["git"], ["wheel", "git"]))
def test_an_installed_copy_trains_and_evaluates(tmp_path, source):
    clone, home, work = tmp_path / "clone", tmp_path / "venv", tmp_path / "work"
    for name in PARTS:
        shutil.copytree(ROOT / name, clone / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in "setup.py", "pyproject.toml", "README.md", "LICENSE":
        shutil.copy(ROOT / name, clone)
    if source == "wheel":
        run(sys.executable, "-m", "pip", "wheel", "--no-deps", "-w", tmp_path, ".", cwd=clone)
        target = next(tmp_path.glob("jaxcade-*.whl"))
    else:
        run("git", "init", cwd=clone)
        run("git", "add", ".", cwd=clone)
        run(
            "git",
            "-c",
            "user.name=test",
            "-c",
            "user.email=test@example.org",
            "commit",
            "-m",
            "test",
            cwd=clone,
        )
        target = f"git+{clone.as_uri()}"

    venv.create(home, with_pip=True)
    work.mkdir()
    run(home / "bin/pip", "install", "--no-deps", target, cwd=work)
    shutil.rmtree(clone)
    next(home.glob("lib/*/site-packages")).joinpath("borrowed.pth").write_text(sysconfig.get_path("purelib"))

    assert str(home) in run(
        home / "bin/python", "-c", "from jaxcade import learners; print(learners.__file__)", cwd=work
    )
    flags = "--num-envs 2 --steps 200 --warmup-steps 100 --out run"
    run(home / "bin/jaxcade", "train", "dqn", "pong", *flags.split(), cwd=work)
    result = json.loads(run(home / "bin/jaxcade", "eval", "run", "--episodes", "1", "--json", cwd=work))
    assert -21 <= result["mean"] < 0
    shipped = {file.stem for file in home.glob("lib/*/site-packages/jaxcade/networks/pretrained/*")}
    assert shipped == {"arena", "boxing", "breakout", "freeway", "kangaroo", "olympics", "pong", "seaquest"}

    (work / "envs").mkdir()  # a project whose own modules have our short names
    (work / "envs/pole.py").write_text(POLE)
    (work / "networks.py").write_text(BODY)
    mine = "gym:envs.pole:Pole-v0", "--network", "networks:Body"
    run(home / "bin/jaxcade", "train", "dqn", *mine, "--steps", "8", "--out", "mine", cwd=work)
    (work / "envs/__init__.py").touch()
    assert "Mean score" in run(home / "bin/jaxcade", "eval", "mine", "--env", *mine, cwd=work)
    assert "usage: jaxcade" in run(home / "bin/python", "-m", "jaxcade", "--help", cwd=work)
    listed = next(home.glob("lib/*/site-packages/jaxcade-*.dist-info/top_level.txt")).read_text()
    assert listed.split() == ["jaxcade"]


def test_a_short_name_says_what_to_type_in_a_checkout():
    done = subprocess.run([sys.executable, "-c", "import learners"], cwd=ROOT, capture_output=True, text=True)
    assert "write `from jaxcade import learners`" in done.stderr
