"""Commands that end in ways that nobody asked for."""

import os
import signal
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

from jaxcade.experiments.run.config import read_config
from jaxcade.networks.files import atomic
from tests.commands import wait_for
from tests.experiments.test_sweep import SMALL, last_step
from tests.kill_drill import JAXCADE

pytestmark = [pytest.mark.slow, pytest.mark.brief]
QUITTER = """
import os, pathlib, sys
import gymnasium
from tests.toys import Catch

class Quitter(Catch):
    steps = 0

    def step(self, action):
        self.steps += 1
        if self.steps == 50 and pathlib.Path("quit").exists():
            os._exit(0) if pathlib.Path("quit").read_text() else sys.exit(0)
        return super().step(action)

gymnasium.register("Quitter-v0", Quitter)
"""


@pytest.mark.parametrize("algorithm", ["dqn", "ppo", "a3c"])
def test_an_environment_that_exits_fails_the_run_which_is_saved_and_goes_on(jaxcade, algorithm):
    Path("quitter.py").write_text(QUITTER)
    Path("quit").touch()
    line = f"train {algorithm} gym:quitter:Quitter-v0 --loop host --num-envs 2 --network linear --warmup-steps 20"
    first, *_, last = jaxcade(f"{line} --steps 140 --eval-every 1M --out run", status=2).splitlines()
    assert first.startswith("Reading the observation uint8 (7, 7) as a picture (hw) of 7x7.")
    assert "gym:quitter:Quitter-v0 is broken at its step 50: it called sys.exit(0)" in last
    assert "after 100 steps" in jaxcade("resume run --steps 100")
    assert "after 180 steps" in jaxcade("resume run --steps 180")


def test_a_module_that_exits_fails_the_command(jaxcade):
    Path("leaver.py").write_text("import sys; sys.exit()")
    assert "called sys.exit()" in jaxcade("train dqn gym:leaver:Any-v0", status=2)


def test_a_sweep_does_not_count_a_run_that_left_with_status_0(command):
    Path("quitter.py").write_text(QUITTER)
    Path("quit").write_text("at once")
    Path("grid.toml").write_text(f'{SMALL}env = "gym:quitter:Quitter-v0"\nsteps = 200')
    assert "ended the process early" in command("sweep grid.toml").ends(1)


def test_the_run_of_a_killed_sweep_saves_and_ends_and_the_next_sweep_takes_it_up(command):
    grid = f'{SMALL}env = "gym:tests.toys:Catch-v0"\n'
    Path("grid.toml").write_text(f"{grid}minutes = 10")
    sweep = command("sweep grid.toml")
    sweep.wait_for(lambda: any(each.stat().st_size for each in Path("grid").glob("*/metrics.jsonl")))
    sweep.process.kill()
    sweep.process.wait()
    Path("grid.toml").write_text(f"{grid}steps = 100")
    assert "1 of 1 runs are finished" in command("sweep grid.toml").ends(0)
    wait_for(lambda: not sweep.relatives(), 10)
    (run,) = Path("grid").glob("*-seed*")
    assert f"Interrupted after {last_step(run):,} steps" in (run / "output.log").read_text()


@pytest.mark.parametrize(
    "swallower",
    [
        "try:\n    os.kill(os.getpid(), signal.SIGINT); time.sleep(60)\nexcept BaseException:\n    pass",
        textwrap.dedent("""
            class Finaliser:
                def __del__(self):
                    os.kill(os.getpid(), signal.SIGINT); time.sleep(60)
            def game():
                Finaliser()
                for _ in range(600):
                    time.sleep(0.1)
        """),
    ],
    ids=["an import", "a finaliser"],
)
def test_ctrl_c_is_never_swallowed(swallower, tmp_path):
    (tmp_path / "mine.py").write_text(f"import os, signal, time\n{swallower}")
    done = subprocess.run([*JAXCADE, "train", "dqn", "python:mine:game"], cwd=tmp_path, capture_output=True, timeout=50)
    assert (done.returncode, done.stderr) == (128 + signal.SIGINT, b"")


def test_nothing_large_is_imported_before_ctrl_c_is_seen_to():
    code = "import sys, jaxcade.experiments.cli; print(*{'numpy', 'argparse', 'logging'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout == "\n"


def test_a_file_that_a_reader_holds_open_costs_neither_the_run_nor_its_state(jaxcade, monkeypatch, caplog):
    """As on Windows: the weights are busy for a moment each time, and a viewer keeps the curve."""
    replace, refusals = os.replace, []

    def refusing(partial, path):
        if Path(path).name == "curve.png" or (Path(path).name == "weights.safetensors" and len(refusals) % 2 == 0):
            refusals.extend([path] * (Path(path).name != "curve.png"))
            raise PermissionError(13, "Access is denied")
        refusals.extend([None] * (Path(path).name == "weights.safetensors"))
        replace(partial, path)

    monkeypatch.setattr(os, "replace", refusing)
    monkeypatch.setattr(atomic, "_PAUSE_SECONDS", 0)
    jaxcade("train dqn gym:CartPole-v1 --steps 80 --out run")
    assert "curve.png could not be replaced" in caplog.text and "weights" not in caplog.text and len(refusals) == 4
    assert "limit at step 80" in jaxcade("resume run")


def test_a_layout_outlasts_resuming_and_evaluating(jaxcade):
    catch = "gym:tests.toys:Catch-v0"
    jaxcade(f"train dqn {catch} --layout vector --double-q true --steps 0.08k --out run")
    assert read_config(Path("run/config.toml")).items() >= {"network": "mlp", "double_q": True, "steps": 80}.items()
    assert "after 160 steps" in jaxcade("resume run --steps 160") and "Mean" in jaxcade(f"eval run --env {catch}")
    assert "leave out --layout" in jaxcade(f"train dqn {catch} --load run --layout hw", status=2)
