"""The real mlagents-envs client, against a stand-in that is sound, silent, dying or of the wrong kind."""

import os
import socket
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import psutil
import pytest

from jaxcade.envs.animalai import AnimalAIEnv, UnityEnvironment, UnityGymException, process, unity_player
from jaxcade.envs.animalai.jax_player import JaxPlayer
from jaxcade.envs.animalai.unity_player import Launch, UnityPlayer
from jaxcade.envs.spec import ArenaProtocol
from tests.envs.animalai.arenas import FOOD, FORWARD, POISON, RIGHT, SIDE, arena, config

pytestmark = pytest.mark.slow

SMALL = ArenaProtocol(resolution=SIDE, time_rule="current")


def script(path, body):
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return path


def test_every_shape_of_reply_gives_what_the_arena_did(executable):
    real, reference = UnityPlayer(executable().path, SMALL, 5, Launch()), JaxPlayer(SMALL, 5)
    plans = config(FOOD, POISON, arena(t=3), FOOD).arenas.values()
    endings = []
    for plan in plans:
        got, expected = real.reset(plan), reference.reset(plan)
        for action in [RIGHT, *[FORWARD] * 50]:
            np.testing.assert_equal(got, expected)
            if got.ended:
                break
            got, expected = real.step(action), reference.step(action)
        endings.append((got.terminated, got.truncated))
    real.close()
    assert endings == [(True, False), (True, False), (False, True), (True, False)]


def test_a_player_is_launched_as_the_real_one_needs_and_leaves_nothing(executable, worker_id, capfd):
    player = executable()
    env = UnityEnvironment(player.path.removesuffix(".x86_64"), worker_id, 7, resolution=SIDE, time_scale=3)
    port = 5005 + worker_id
    listening = [each.laddr.ip for each in psutil.Process().net_connections() if each.laddr.port == port]
    assert {address.removeprefix("::ffff:") for address in listening} == {"127.0.0.1"}
    env.reset(config(FOOD, POISON))
    env.step({"Learner": np.array([[1.0, 2.0]])})
    env.reset(train_mode=False)
    env.close()
    env.close()

    flags = f"--mlagents-port {port} --playerMode 0 --decisionPeriod 3 --useCamera --resolution {SIDE} -logFile -"
    assert player.starts()[0][2] == flags
    assert (player.noted("seed"), player.noted("action"), player.noted("quit")) == ([7], [[1, 2]], [True])
    assert player.noted("config") == 2 * [config(FOOD).arenas[0].to_yaml()]
    assert player.noted("engine")[:5] == [[0, 32, 32], [1, 1], [2, 3], [3, 60], [4, 0]]
    assert player.noted("engine")[5:8] == [[0, 1080, 720], [1, 1], [2, 1]]
    assert capfd.readouterr() == ("", "")
    player.assert_gone()
    with pytest.raises(UnityGymException, match="closed"):
        env.step([0, 0])


def test_several_arenas_get_a_player_each_and_leave_the_next_workers_port(executable, worker_id):
    player, arenas = executable(), config(FOOD, POISON)
    with AnimalAIEnv(player.path, worker_id, False, 2, 0, arenas, retro=False, resolution=SIDE) as env:
        while not env.game_over:
            _, rewards, *_ = env.step([[1, 0], [1, 0]])
    assert rewards == pytest.approx([2, -2], abs=0.01)
    assert player.ports()[0] == 5005 + worker_id != player.ports()[1] - 1
    assert len(set(player.noted("seed"))) == 2
    player.assert_gone()


def test_a_missing_or_unusable_file_is_named(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"no Animal-AI player at .*absent"):
        AnimalAIEnv(tmp_path / "absent")
    with pytest.raises(FileNotFoundError, match="is a folder"):
        AnimalAIEnv("")
    (tmp_path / "player").touch()
    with pytest.raises(PermissionError, match=r"chmod \+x .*player"):
        AnimalAIEnv(tmp_path / "player")


def test_a_file_that_is_no_program_frees_its_port(engine, tmp_path, worker_id):
    script(tmp_path / "player", "").write_text("not a program")
    with pytest.raises(OSError, match=r"format error.*player"):
        AnimalAIEnv(tmp_path / "player", worker_id)
    socket.create_server(("127.0.0.1", 5005 + worker_id)).close()


def test_a_busy_port_is_named(executable, worker_id):
    port = 5005 + worker_id
    with socket.create_server(("127.0.0.1", port)), pytest.raises(OSError, match=f"port {port} is in use.*worker_id"):
        AnimalAIEnv(executable().path, worker_id)


def test_without_the_extra_the_error_names_it(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "mlagents_envs", None)
    with pytest.raises(ImportError, match=r"pip install \"\.\[animalai\]\""):
        AnimalAIEnv(script(tmp_path / "player", ""))


@pytest.mark.parametrize(
    ("fault", "error", "message"),
    [
        ("dies-at-launch", ChildProcessError, "exited with status 3.*Segmentation fault"),
        ("dies-at-handshake", ChildProcessError, "exited with status 3"),
        ("dies-at-step", ChildProcessError, "exited with status 3"),
        ("future-version", UnityGymException, "not compatible"),
        ("two-brains", UnityGymException, "2 brains"),
        ("no-camera", UnityGymException, "no 16x16 colour camera"),
        ("stacked", UnityGymException, "unstacked"),
        ("two-agents", UnityGymException, "2 agents"),
        ("no-decisions", UnityGymException, "asked for no action"),
    ],
)
def test_a_faulty_player_gives_one_error_and_leaves_nothing(executable, worker_id, fault, error, message, monkeypatch):
    monkeypatch.setattr(unity_player, "_MAX_REPLIES_WITHOUT_DECISION", 10)
    player = executable(fault)
    with pytest.raises(error, match=message):
        AnimalAIEnv(player.path, worker_id, resolution=SIDE).step(0)
    player.assert_gone()


@pytest.mark.parametrize("moment", ["launch", "handshake", "step"])
def test_a_silent_player_is_killed(executable, worker_id, monkeypatch, moment):
    monkeypatch.setattr(process, "_GRACE_SECONDS", 0.1)
    player = executable(f"silent-at-{moment}")
    with pytest.raises(TimeoutError, match="silent for 2 s"):
        AnimalAIEnv(player.path, worker_id, resolution=SIDE, timeout=2).step(0)
    player.assert_gone()


def test_a_forgotten_player_is_closed(executable):
    player = executable()
    UnityPlayer(player.path, SMALL, 0, Launch())
    player.assert_gone()


def test_the_player_and_its_children_die_with_a_killed_process(tmp_path):
    player = script(tmp_path / "player", f"trap '' TERM; sleep 600 & echo $$ $! > {tmp_path}/ids; wait")
    code = (
        "import pathlib, sys, time; from jaxcade.envs.animalai.process import PlayerProcess\n"
        f"player = PlayerProcess(pathlib.Path({str(player)!r}), [], False); time.sleep(600)"
    )
    with subprocess.Popen([sys.executable, "-c", code]) as owner:
        try:
            wait_until(lambda: (tmp_path / "ids").exists() and (tmp_path / "ids").read_text())
        finally:
            owner.kill()
    wait_until(lambda: not any(map(is_running, (tmp_path / "ids").read_text().split())))


def test_a_script_that_never_closes_its_player_still_ends(executable, worker_id):
    player = executable()
    code = f"from jaxcade.envs.animalai import UnityEnvironment; env = UnityEnvironment({player.path!r}, {worker_id})"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, timeout=120)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
    player.assert_gone()


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def is_running(process_id):
    try:
        return psutil.Process(int(process_id)).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_docker_training_without_xvfb_says_so(executable, worker_id, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(FileNotFoundError, match="needs Xvfb"):
        AnimalAIEnv(executable().path, worker_id, docker_training=True)
    script(tmp_path / "Xvfb", "echo no screens found")
    with pytest.raises(ChildProcessError, match=r"Xvfb did not start.*no screens found"):
        AnimalAIEnv(executable().path, worker_id, docker_training=True)


@pytest.mark.parametrize("asked", [True, False])
def test_xvfb_is_started_when_asked_or_when_there_is_no_display(executable, worker_id, tmp_path, monkeypatch, asked):
    script(tmp_path / "Xvfb", f"echo $$ > {tmp_path}/id; echo 77 > /dev/fd/$2; exec sleep 600")
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    for name in () if asked else ("DISPLAY", "WAYLAND_DISPLAY"):
        monkeypatch.delenv(name, raising=False)
    player = executable()
    UnityEnvironment(player.path, worker_id, docker_training=asked).close()
    assert player.starts()[0][1] == ":77"
    assert not is_running((tmp_path / "id").read_text())


def test_large_observation_logs_are_pointed_out(executable, caplog):
    player = executable()
    logs = Path(player.path).with_name("ObservationLogs")
    logs.mkdir()
    with (logs / "ticks.csv").open("wb") as sparse:
        sparse.truncate(250_000_000)
    UnityPlayer(player.path, SMALL, 0, Launch()).close()
    assert f"{logs} now holds 250 MB" in caplog.text
