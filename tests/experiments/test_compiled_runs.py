import json
import os
import signal
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file

from jaxcade import train
from tests.every_learner import exhaustive_but
from tests.kill_drill import ROOT, logged, start

pytestmark = [pytest.mark.slow, pytest.mark.brief]

CATCH = "jax:tests.jax_toys:Catch"
SMALL = f"{CATCH} --loop compiled --num-envs 8 --warmup-steps 200 --hidden-units 16 --chunk-steps 512"
CASES = {
    "ppo": "--torso plain-lstm --normalize --network mlp",
    "pqn": "",
    "dqn": "--network mlp",
    "evolve": "--network linear",
}
CASES["prioritized"] = CASES["dqn"]


def start_two(line, devices=1, other_line=""):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        cluster = f"--coordinator 127.0.0.1:{probe.getsockname()[1]} --processes 2"
    return [start(f"{line} {other_line * index} {cluster} --process-id {index}", devices) for index in range(2)]


def finish(*processes):
    try:
        errors = [process.communicate(timeout=200)[1] for process in processes]
    finally:
        for process in processes:
            process.kill()
    return [process.returncode for process in processes], "".join(errors)


def assert_alike(run, other):
    """Only the order of sums differs between devices."""
    assert logged(run)[0] == logged(other)[0] and logged(run)[1][-1]["updates"]
    weights, others = (load_file(Path(each, "weights.safetensors")) for each in (run, other))
    for name in weights:
        np.testing.assert_allclose(weights[name], others[name], atol=2e-4, rtol=1e-4, err_msg=name)


@pytest.mark.parametrize("algorithm", exhaustive_but(["pqn", "prioritized"], ["pqn", "dqn", "prioritized", "evolve"]))
def test_four_devices_match_one(jaxcade, tmp_path, algorithm):
    train = f"train {algorithm} {SMALL} {CASES[algorithm]} --steps 1024"
    jaxcade(f"{train} --out one")
    statuses, errors = finish(start(f"{train} --out {tmp_path}/four", devices=4))
    assert statuses == [0], errors
    assert_alike("one", "four")


def test_two_processes_take_up_a_run_match_one_device_and_save_on_a_signal(jaxcade, tmp_path):
    train = f"train ppo {SMALL} {CASES['ppo']}"
    jaxcade(f"{train} --steps 1536 --out one")
    jaxcade(f"{train} --steps 768 --out two")
    statuses, errors = finish(*start_two(f"resume {tmp_path}/two --steps 1536", devices=2))
    assert statuses == [0, 0], errors
    assert_alike("one", "two")

    processes = start_two(f"{train} --steps 1e9 --out {tmp_path}/stopped", devices=2)
    assert any(line.startswith("step ") for line in processes[0].stderr)
    for process in processes:
        process.send_signal(signal.SIGTERM)
    statuses, errors = finish(*processes)
    assert statuses == [128 + signal.SIGTERM, 0], errors
    assert "step limit" in jaxcade(f"resume stopped --steps {logged('stopped')[1][-1]['step'] + 1}")


def test_the_loss_of_a_process_is_one_message_and_the_run_goes_on_without_it(jaxcade, tmp_path):
    leader, follower = start_two(f"train evolve {SMALL} {CASES['evolve']} --steps 1e9 --out {tmp_path}/run")
    assert any(line.startswith("step ") for line in leader.stderr)
    follower.kill()
    message = next(line for line in leader.stderr if line.startswith(("jaxcade: ", "Traceback")))
    leader.kill()  # JAX would wait for the other before it gave up
    finish(leader, follower)
    assert "could not go on together" in message and "jaxcade resume" in message
    assert "step limit" in jaxcade("resume run --steps 512")


def test_processes_that_differ_are_told_so(tmp_path):
    statuses, errors = finish(*start_two(f"train evolve {SMALL} --out {tmp_path}/run", other_line="--seed 1"))
    assert statuses == [2, 2] and errors.count("give each the same") == 2 and not (tmp_path / "run").exists()


def test_each_device_holds_its_own_share_of_the_games_and_the_replay():
    code = f"""if True:
        from jaxcade import envs, handlers, learners
        env = envs.make("{CATCH}", 8)
        play = handlers.CompiledLoop(env, learners.DQNLearner.for_env(env, replay_capacity=80))._play
        print([part.addressable_data(0).shape for part in (play.observation, play.replay.store.frames)])
        handlers.CompiledLoop(envs.make("{CATCH}", 6), learners.DQNLearner.for_env(env))"""
    options = {"env": os.environ | {"JAX_NUM_CPU_DEVICES": "4"}, "cwd": ROOT, "capture_output": True, "text": True}
    done = subprocess.run([sys.executable, "-c", code], **options)
    assert done.stdout.strip() == "[(2, 7, 7), (2, 10, 7, 7)]"
    assert "num_envs (6) must be a multiple of the number of devices (4)" in done.stderr


def test_a_normalised_recurrent_run_evaluates_and_fine_tunes_but_never_imports_by_itself(jaxcade):
    jaxcade(f"train ppo {SMALL} {CASES['ppo']} --steps 1536 --out run")
    assert "may not import code" in jaxcade("eval run", status=2)
    result = json.loads(jaxcade(f"eval run --env {CATCH} --episodes 8 --json --video catch.gif"))
    assert result["lengths"] == [6] * 8 and result["sampled"] and Path("catch.gif").exists()
    jaxcade(f"train ppo {CATCH} --num-envs 8 --load run --steps 8 --out tuned")
    header = Path("tuned/weights.safetensors").read_bytes()
    assert int(header.split(b'count\\": ')[1].split(b".")[0]) > 1536


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (f"pqn {CATCH} --loop host --chunk-steps 100", "this run has the host loop"),
        (f"pqn {CATCH} --preset legacy", "Choose from fast, large"),
        (f"a3c {CATCH} --normalize", "each worker"),
        (f"pqn {CATCH} --processes 2", "go together"),
        (f"pqn {CATCH} --processes 2 --process-id 2 --coordinator 127.0.0.1:1", "below processes"),
        (f"pqn {CATCH} --processes 2 --process-id 0 --coordinator nowhere", "HOST:PORT"),
        (f"pqn {CATCH} --loop host --processes 2 --process-id 0 --coordinator 127.0.0.1:1", "only the compiled loop"),
    ],
)
def test_mistakes_are_named_and_leave_no_folder(jaxcade, line, message):
    assert message in jaxcade(f"train {line} --out run", status=2)
    assert not Path("run").exists()


@pytest.mark.slow
@pytest.mark.brief
def test_a_learner_that_updates_often_comes_back_often(tmp_path):
    steps, changes = [], {"update_period_steps": 1, "warmup_steps": 10_000, "hidden_units": 4, "network": "mlp"}
    train("dqn", CATCH, steps=2_048, out=tmp_path / "run", callback=lambda run, _: steps.append(run.step), **changes)
    assert steps == [1_024, 2_048]
