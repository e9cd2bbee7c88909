"""A signal or a crash at an awkward moment costs no work, and a run opens nothing that it was not asked to."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

from jaxcade import resume, train
from jaxcade.envs.checks import BrokenEnvironment
from jaxcade.experiments.run import curve, logged_scores, opening
from jaxcade.experiments.run.cluster import loopback_of
from jaxcade.experiments.run.folder import free_folder
from jaxcade.experiments.run.scorer import Scorer
from jaxcade.experiments.sweep import job
from jaxcade.handlers.process import stop_request
from tests.experiments.test_provenance import IDLE
from tests.kill_drill import logged
from tests.toys import Counter, Faulty

pytestmark = [pytest.mark.brief, pytest.mark.usefixtures("jaxcade")]
SEEDS = {"loop": "compiled", "seeds": 3, "steps": 8, "out": "runs", "network": "linear", "num_envs": 2}


def test_a_last_evaluation_that_a_signal_cuts_short_is_made_up_for(jaxcade, monkeypatch):
    score = Scorer.score
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(
            Scorer, "score", lambda *given, **named: signal.raise_signal(signal.SIGINT) or score(*given, **named)
        )
        train("dqn", Counter, **IDLE, steps=160, out="run")
    assert "step limit after 160 steps" in jaxcade("resume run --steps 160")
    assert [(line["step"], line["eval_score"]) for line in logged("run")[1]] == [(160, 10)]
    assert "reached its limit" in jaxcade("resume run")


def test_no_seed_is_lost_while_the_folders_are_made(monkeypatch):
    write = opening.write_atomically

    def at_the_second_seed(mishap):
        monkeypatch.setattr(
            opening, "write_atomically", lambda path, data: ("seed-1" in str(path) and mishap()) or write(path, data)
        )

    at_the_second_seed(lambda: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        train("ppo", "jax:tests.jax_toys:Endless", **SEEDS)
    with pytest.raises(FileNotFoundError, match="lacks some seeds"):
        resume("runs")
    at_the_second_seed(lambda: signal.raise_signal(signal.SIGINT))
    with pytest.raises(KeyboardInterrupt):
        train("ppo", "jax:tests.jax_toys:Endless", **SEEDS)
    assert (
        sorted(os.listdir("runs")) == ["seed-0", "seed-1", "seed-2"] and len([*Path().glob("runs/*/state/*.json")]) == 3
    )


def test_a_run_that_crashed_gives_way_to_a_retry_only_if_it_had_not_learned():
    Path("fail").touch()
    with pytest.raises(KeyError):
        train("dqn", Faulty, **IDLE, network="linear", steps=8, out="run")
    Path("fail").unlink()

    def fail_once_it_learns(run, progress):
        if run.learner.metrics()["updates"]:
            Path("fail").touch()

    with pytest.raises(KeyError):
        train("dqn", Faulty, **IDLE | {"warmup_steps": 40}, network="linear", out="run", callback=fail_once_it_learns)
    with pytest.raises(FileExistsError, match="already holds a run"):
        free_folder("run")


class Hanging(Counter):
    steps = 0

    def step(self, action):
        self.steps += 1
        if self.steps == 9:
            signal.raise_signal(signal.SIGTERM)
            time.sleep(60)
        return super().step(action)


def test_a_signal_ends_and_saves_a_run_whose_environment_hangs(monkeypatch):
    monkeypatch.setattr(stop_request, "PATIENCE_SECONDS", 0.1)
    with pytest.raises(BrokenEnvironment, match="at its step 9: it hangs"):
        train("dqn", Hanging, **IDLE, out="run")
    assert resume("run", steps=1).step == 16


HANGS_IN_C = """
import ctypes, os, signal, threading, jaxcade
from jaxcade.handlers.process import stop_request
from tests.toys import Counter

class Stuck(Counter):
    def step(self, action):
        lock, libc = ctypes.create_string_buffer(64), ctypes.CDLL(None)
        threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGTERM)).start()
        libc.pthread_mutex_lock(lock), libc.pthread_mutex_lock(lock)

stop_request.PATIENCE_SECONDS = 0.1
jaxcade.train("dqn", Stuck, network="linear", out="run")
"""


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="it deadlocks one of glibc's mutexes")
def test_a_signal_ends_a_run_whose_environment_hangs_in_compiled_code():
    variables = os.environ | {"PYTHONPATH": str(Path(__file__).parents[2])}
    done = subprocess.run([sys.executable, "-c", HANGS_IN_C], env=variables, capture_output=True, timeout=200)
    assert done.returncode == 128 + signal.SIGTERM and b"hangs in compiled code" in done.stderr


class Rig(Counter):
    """Only one can be open at a time."""

    is_open = False

    def __init__(self):
        assert not Rig.is_open
        Rig.is_open = True
        super().__init__()

    def close(self):
        Rig.is_open = False


@pytest.mark.parametrize("limit", [{"steps": 82}, {"stop_at_score": 10}])
def test_a_run_with_one_environment_evaluates_in_that_one(limit):
    run = train("dqn", Rig, **IDLE | {"num_envs": 1}, **limit, out="run")
    assert run.score == 10 and [game[1:] for game in logged(run)[0]] == [(10, 4)] * 20 and not Rig.is_open


def test_a_sweep_gives_the_exception_of_the_last_attempt_and_not_the_notes_after_it(tmp_path):
    failed = job.Job(tmp_path, {}, tmp_path)
    traceback = 'Traceback (most recent call last):\n  File "a.py"\n    b()\nKeyError: 3\n---\nFor simplicity, JAX...\n'
    (tmp_path / job.OUTPUT).write_text(f"$ jaxcade train\n{traceback}")
    assert failed.conclude(1) == "KeyError: 3"
    (tmp_path / job.OUTPUT).write_text(f"$ jaxcade train\n{traceback}$ jaxcade resume\n")
    assert failed.conclude(3) == "it ended with status 3"


def test_a_long_log_is_drawn_from_a_sample_and_with_whole_labels(tmp_path, monkeypatch):
    rows = "".join(f"{step},{step / 100},{-100 * step},1\n" for step in range(1, 100_001))
    (tmp_path / "episodes.csv").write_text(f"step,seconds,score,length\n{rows}")
    (tmp_path / "metrics.jsonl").write_text('{"step": 1, "seconds": 1}\n{"step": 2, "seconds": 1, "eval_score": 7}\n')
    games, means, evaluations = logged_scores.sample_scores(tmp_path)
    assert len(games) == 10_000 and means[-1, 0] == 100_000 and evaluations.tolist() == [[2, 1, 7]]
    np.testing.assert_allclose(means[:, 2], -100 * (means[:, 0] - 9.5))

    (tmp_path / "episodes.csv").write_text("1,1,-99999,1\n2,2,-100000,1\n3,3,-900000,1\n")
    edges, save = [], curve.Figure.savefig
    monkeypatch.setattr(
        curve.Figure,
        "savefig",
        lambda self, *given, **named: edges.append(self.get_tightbbox().x0) or save(self, *given, **named),
    )
    curve.draw_curve(tmp_path, "long " * 99, True)
    assert edges[0] >= 0


def test_a_curve_names_an_environment_that_a_function_builds(monkeypatch):
    titles = []
    monkeypatch.setattr(curve, "draw_curve", lambda run, title, _: titles.append(title))
    for env in Counter, lambda: Counter():
        train("dqn", env, **IDLE, steps=2)
    assert titles == ["dqn on python:tests.toys:Counter", "dqn on Counter"]


def test_loopback_is_known_however_it_is_spelled():
    hosts = "127.0.0.2", "[::1]", "[0:0:0:0:0:0:0:1]", "[::ffff:127.0.0.1]", "192.0.2.1"
    assert [loopback_of(f"{host}:1") for host in hosts] == ["127.0.0.1", "::1", "::1", "127.0.0.1", None]


def test_a_ray_head_is_started_on_loopback_and_with_nothing_to_ask_or_report(jaxcade, monkeypatch, tmp_path):
    pytest.importorskip("ray")
    monkeypatch.setenv("HOME", str(tmp_path))
    started = []
    monkeypatch.setattr(os, "execve", lambda *given: started.extend(given) or sys.exit(7))
    jaxcade("ray -- --num-cpus 2", status=7)
    _, command, environment = started
    assert {"--head", "--node-ip-address=127.0.0.1", "--disable-usage-stats"} < {*command} and command[-1] == "2"
    assert environment["RAY_USAGE_STATS_REPORT_URL"] == "" and Path("ray_bootstrap_config.yaml").read_text() == "{}\n"
