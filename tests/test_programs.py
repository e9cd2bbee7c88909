"""Runs programs as users write them. Each ends in assertions of its own.

`programs/legacy` has scripts for the legacy library, and `programs/hooks` what the manual describes in prose.
`programs/own` has a user's modules, for the command line.
"""

import json
import runpy
import sys
from pathlib import Path

import pytest

from jaxcade import resume
from jaxcade.experiments import main

PROGRAMS = Path(__file__).with_name("programs")
FOOD = "!ArenaConfig\narenas:\n  0: !Arena {t: 40, items: [!Item {name: GoodGoal}]}\n"
SMALL = "gym:CartPole-v1 --hidden-units 8 --warmup-steps 200"


@pytest.fixture(autouse=True)
def in_a_users_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(PROGRAMS / "own")
    monkeypatch.setattr(sys, "argv", ["jaxcade"])
    Path("food.yaml").write_text(FOOD)
    yield
    for path in PROGRAMS.glob("own/*.py"):
        sys.modules.pop(path.stem, None)


def run(program):
    runpy.run_path(str(PROGRAMS / program), run_name="__main__")


def succeeds(function, *arguments):
    with pytest.raises(SystemExit) as stopped:
        function(*arguments)
    return stopped.value.code == 0


def jaxcade(line):
    assert succeeds(main, *line.split())


@pytest.mark.slow
@pytest.mark.parametrize("name", sorted(path.name for path in PROGRAMS.glob("legacy/*.py")))
def test_a_legacy_script(name):
    run(f"legacy/{name}")


@pytest.mark.slow
@pytest.mark.parametrize("name", sorted(path.name for path in PROGRAMS.glob("hooks/*.py")))
@pytest.mark.brief
def test_a_hook(name):
    run(f"hooks/{name}")


@pytest.mark.brief
def test_a_users_script_trains_a_run_that_resumes_and_evaluates(capsys):
    sys.argv[1:] = f"{SMALL} --temperature 0.2 --steps 400 --out run".split()
    assert succeeds(run, "own/train_boltzmann.py")
    sys.argv[1:] = []
    learner = resume("run", steps=800).learner
    assert type(learner).__name__ == "BoltzmannLearner" and learner.settings.temperature == 0.2
    assert learner.metrics()["updates"] > 70
    jaxcade("eval run --episodes 2")
    assert "Mean score" in capsys.readouterr().out


@pytest.mark.brief
def test_a_users_network_trains_and_evaluates(capsys):
    jaxcade(f"train dqn {SMALL} --network mine:Body --steps 400 --out run")
    assert (4, 64) in [each.shape for each in resume("run").learner.cnn.get_parameters()]
    jaxcade("eval run --network mine:Body --episodes 2")
    assert "Mean score" in capsys.readouterr().out


@pytest.mark.brief
def test_a_class_that_derives_from_no_learner_trains_and_resumes():
    jaxcade(f"train plain:Plain {SMALL} --num-envs 2 --steps 62 --out run")
    assert json.loads(Path("run/metrics.jsonl").read_text())["heard"] == 60
    assert resume("run", steps=122).learner.heard == 120
