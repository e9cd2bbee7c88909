import json
import resource
import shutil
import signal
import struct
import time
import tomllib
from pathlib import Path

import jax
import numpy as np
import pytest
from tensorboardX.proto.event_pb2 import Event

from jaxcade import resume
from jaxcade.networks.files.loading import open_weights
from jaxcade.networks.layers.actor_critic import ADVANTAGES
from tests.kill_drill import ROOT, logged, start

pytestmark = pytest.mark.slow

CARTPOLE = "train dqn gym:CartPole-v1 --warmup-steps 200 --hidden-units 16 --log-every 200"


@pytest.fixture
def run(jaxcade):
    """Its two states are from the steps 400 and 800."""
    jaxcade(f"{CARTPOLE} --steps 400 --out run")
    jaxcade("resume run --steps 800")
    return Path("run")


@pytest.fixture
def running(tmp_path):
    process = start(f"{CARTPOLE} --steps 1e9 --save-seconds 0.5 --out {tmp_path}/run")
    assert "Reading" in process.stderr.readline() and process.stderr.readline().startswith("step ")
    yield process
    process.kill()
    process.communicate()


def files(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file() and path.name != "lock"}


def newest(run):
    return max(run.glob("state/*.json"))


def steps(run):
    return [line["step"] for line in logged(run)[1]]


def charted(run, tag):
    [path] = run.glob("*tfevents*")
    data, points = path.read_bytes(), []
    while data:
        [size] = struct.unpack("Q", data[:8])
        event, data = Event.FromString(data[12 : 12 + size]), data[16 + size :]
        points += [(event.step, value.simple_value) for value in event.summary.value if value.tag == tag]
    return points


def test_a_finished_run_is_left_alone(jaxcade, run):
    before = files(run)
    for flags in "", "--steps 800", "--steps 100":
        assert "reached its limit at step 800" in jaxcade(f"resume run {flags}")
    assert files(run) == before


def test_a_new_limit_lifts_only_those_that_are_reached(jaxcade):
    jaxcade(f"{CARTPOLE} --stop-at-score 1 --minutes 60 --out run")
    assert "step limit after 2,000 steps" in jaxcade("resume run --steps 2000")
    config = tomllib.loads(Path("run/config.toml").read_text())
    assert (config["steps"], config["minutes"], config.get("stop_at_score")) == (2000, 60, None)


def test_the_logs_are_cut_back_to_the_state(jaxcade, run):
    games = logged(run)[0]
    with (run / "episodes.csv").open("a") as episodes, (run / "metrics.jsonl").open("a") as metrics:
        episodes.write("808,999.00,777,777\n81")
        metrics.write('{"step": 808, "seconds": 999}\n{"step": 8')
    (run / "episodes.csv").write_text((run / "episodes.csv").read_text(), "utf-8-sig", newline="\r\n")
    jaxcade("resume run --steps 1200")
    assert steps(run) == list(range(200, 1201, 200))
    assert logged(run)[0][: len(games)] == games and (808, 777, 777) not in logged(run)[0]
    assert charted(run, "episode/score") == [(step, score) for step, score, _ in logged(run)[0]]
    assert [step for step, _ in charted(run, "train/epsilon")] == steps(run)


def test_a_damaged_state_is_named_and_the_one_before_it_is_used(jaxcade, run, caplog):
    damaged = newest(run)
    damaged.write_bytes(damaged.read_bytes()[:-100])
    jaxcade("resume run")
    assert f"{damaged} is damaged" in caplog.text
    assert steps(run) == [200, 400, 600, 800]
    assert not damaged.exists()


def edit(name, old, new):
    def change(run):
        for path in run.glob(name):
            path.write_text(path.read_text().replace(old, new, 1))

    return change


@pytest.mark.parametrize(
    ("harm", "message"),
    [
        (edit("state/*.json", "learner", "teacher"), "2.json is damaged, and no earlier state is whole"),
        (edit("state/*3.json", '"format_version": 3', '"format_version": 4'), "upgrade jaxcade"),
        (edit("config.toml", "format_version = 4", "format_version = 5"), "upgrade jaxcade"),
        (edit("config.toml", "hidden_units = 16", "hidden_units = 8"), "hidden_units = 16"),
        (edit("config.toml", "CartPole-v1", "CartPole-v0"), "not on 8 x gym:CartPole-v0"),
        (edit("metrics.jsonl", "{", "["), "metrics.jsonl is damaged"),
        (lambda run: shutil.rmtree(run / "state"), "has no saved state"),
        (lambda run: [shutil.rmtree(run / "state"), *map(Path.unlink, run.glob("[em]*"))], "has no saved state"),
        (lambda run: (run / "config.toml").unlink(), "not a run folder"),
    ],
    ids=range(9),
)
@pytest.mark.filterwarnings("ignore:.*out of date")
def test_a_run_that_cannot_go_on_gets_one_message_and_loses_nothing(jaxcade, run, harm, message):
    harm(run)
    before = files(run)
    [error] = jaxcade("resume run --steps 2000", 2).splitlines()
    assert message in error
    assert files(run) == before


def test_a_run_killed_before_its_first_save_starts_again(jaxcade, run):
    Path("bare").mkdir()
    shutil.copy(run / "config.toml", "bare")
    jaxcade("resume bare")
    assert steps("bare") == steps(run)


def test_a_state_that_cannot_be_saved_is_refused_at_the_start(jaxcade):
    assert "the set at learner.seen" in jaxcade("train tests.toys:Hoarder gym:CartPole-v1 --out run", 2)
    jaxcade(f"{CARTPOLE} --steps 8 --out run")


def test_a_fine_tuned_run_resumes_elsewhere_without_its_source(jaxcade, run):
    jaxcade("train dqn gym:CartPole-v1 --load run --steps 80 --eval-every 80 --eval-episodes 2 --out tuned")
    shutil.rmtree(run)
    Path("tuned").rename("moved")
    assert resume("moved", steps=160).learner.settings.hidden_units == 16
    assert steps("moved") == [80, 160]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_second_process_is_refused_and_a_signal_loses_no_step(jaxcade, running, number):
    assert "another process is running" in jaxcade("resume run", 2)
    assert "already holds a run" in jaxcade(f"{CARTPOLE} --out run", 2)
    running.send_signal(number)
    assert "jaxcade resume" in running.communicate()[0] and running.returncode == 128 + number
    assert f"at step {steps('run')[-1]:,}." in jaxcade("resume run --steps 1")


def test_a_signal_ends_a_long_evaluation_and_needs_no_listener(jaxcade, tmp_path):
    process = start(f"{CARTPOLE} --eval-every 8 --eval-episodes 1e5 --out {tmp_path}/run")
    assert "Reading" in process.stderr.readline() and process.stderr.readline().startswith("step 8 ")
    process.stderr.close()  # as when Ctrl-C also ends a `| tee`
    time.sleep(0.5)
    for _ in range(2):  # as `timeout` does
        process.terminate()
        time.sleep(0.02)
    process.wait(120)
    process.stdout.close()
    assert steps("run")[-1] >= 8 and f"at step {steps('run')[-1]}." in jaxcade("resume run --steps 1")


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="limiting another process takes Linux")
@pytest.mark.parametrize("room", [300, 20_000], ids=["for no log", "for no state"])
def test_a_full_disk_stops_the_run_and_spoils_nothing(jaxcade, running, room):
    resource.prlimit(running.pid, resource.RLIMIT_FSIZE, (room, room))
    error = running.communicate()[1]
    assert running.returncode == 1 and "File too large" in error and "Traceback" not in error
    total = max(steps("run"), default=0) + 400
    jaxcade(f"resume run --steps {total}")
    assert steps("run") == list(range(200, total + 1, 200))


def test_evaluations_and_the_best_weights_resume_exactly(jaxcade):
    train = "train dqn space_invaders --exact --num-envs 1 --eval-every 20 --eval-episodes 1 --hidden-units 8"
    jaxcade(f"{train} --steps 60 --out whole")
    jaxcade(f"{train} --steps 20 --out parts")
    jaxcade("resume parts --steps 60")
    assert logged("parts") == logged("whole")
    assert Path("parts/best.safetensors").read_bytes() == Path("whole/best.safetensors").read_bytes()


@pytest.mark.parametrize("folder", sorted((ROOT / "tests" / "data").glob("run-v*")), ids=lambda folder: folder.name)
@pytest.mark.brief
def test_a_stored_state_still_resumes(jaxcade, folder):
    shutil.copytree(folder, "run")
    shutil.copytree(folder.with_name("dataset-v1"), "dataset-v1")  # what the offline run learned from
    last = json.loads(Path("run/metrics.jsonl").read_text().splitlines()[-1])
    learner = resume("run").learner
    assert learner.metrics() == pytest.approx({name: last[name] for name in learner.metrics()})
    stored = open_weights("run/weights.safetensors")
    restored, filed = (jax.device_get(cnn.get_variables()) for cnn in (learner.cnn, stored))
    restored["params"].pop(ADVANTAGES, None)  # IQL keeps them out of the file
    np.testing.assert_equal(restored, filed)
    assert resume("run", steps=last["step"] + 400).learner.metrics()["updates"] > last["updates"]
