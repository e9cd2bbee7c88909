"""`jaxcade train a3c` and `async-q` as real processes, here and on Ray, with all that can go wrong."""

import json
import os
import signal
import socket
import tomllib
from pathlib import Path

import psutil
import pytest

from tests.commands import wait_for
from tests.kill_drill import logged

pytestmark = pytest.mark.slow

SMALL = "--num-envs 2 --hidden-units 16 --warmup-steps 40 --log-every 200"
ENDLESS = f"train a3c gym:tests.toys:Faulty-v0 {SMALL} --workers 2 --minutes 10 --out run"


def latest(name):
    """From the last whole line of the metrics."""
    path = Path("run/metrics.jsonl")
    lines = path.read_text().split("\n")[:-1] if path.exists() else []
    return json.loads(lines[-1]).get(name) or 0 if lines else 0


def test_a_killed_worker_is_replaced_and_ctrl_c_saves_a_run_that_resumes_and_evaluates(command, jaxcade):
    training = command(f"{ENDLESS} --torso plain-lstm")
    training.wait_for(lambda: latest("staleness"))
    training.workers()[0].kill()
    training.wait_for(lambda: "starting another" in training.output and len(training.workers()) == 2)
    updates = latest("updates")
    training.wait_for(lambda: latest("updates") > updates)
    os.killpg(training.process.pid, signal.SIGINT)  # the replacement is still importing
    output = training.ends(130, seconds=10)
    assert "Traceback" not in output and "staleness" in output and "jaxcade resume run" in output

    games, metrics = logged("run")
    assert f"Interrupted after {metrics[-1]['step']:,} steps" in output
    command(f"resume run --steps {metrics[-1]['step'] + 400} --workers 1").ends(0)
    later_games, later = logged("run")
    assert later_games[: len(games)] == games and later[: len(metrics)] == metrics
    assert (later[-1]["updates"], later[-1]["staleness"]) == (metrics[-1]["updates"] + 10, 0)
    assert tomllib.loads(Path("run/config.toml").read_text())["workers"] == 1
    for flag, sampled in ("", True), ("--greedy", False):
        result = json.loads(jaxcade(f"eval run --env gym:tests.toys:Catch-v0 --json {flag}"))
        assert (len(result["scores"]), result["sampled"]) == (10, sampled)


def test_sigterm_to_all_saves_and_a_worker_s_exception_reaches_the_user(command):
    training = command(ENDLESS.replace("a3c", "async-q") + " --eval-every 400")
    training.wait_for(lambda: latest("eval_score"))
    os.killpg(training.process.pid, signal.SIGTERM)
    output = training.ends(143, seconds=10)
    assert "Traceback" not in output and f"Interrupted after {latest('step'):,} steps" in output
    assert latest("target_copies") and latest("epsilon")

    Path("fail").touch()
    output = command("resume run").ends(1)
    assert 'toys.py", line' in output and "KeyError: 'the lamp has gone out'" in output and "is saved" in output


def test_workers_end_with_a_killed_host_even_if_they_hang(command):
    training = command(f"{ENDLESS} --input-scaling 255")
    Path("hang").touch()
    training.wait_for(lambda: len(list(Path().glob("hanging-*"))) == 2)
    training.process.kill()
    training.ends(-signal.SIGKILL)


def test_a_subclass_trains_in_workers_and_a_paper_preset_fine_tunes_it(jaxcade):
    jaxcade(f"train tests.toys:Gloomy breakout {SMALL} --workers 1 --steps 300 --out run")
    games, metrics = logged("run")
    assert metrics[-1]["value_loss"] > 100**2 and all(score >= 0 for _, score, _ in games)
    jaxcade("train a3c breakout --preset paper --loop host --load run --steps 10 --out tuned")
    config = tomllib.loads(Path("tuned/config.toml").read_text())
    assert [config[name] for name in ("network", "optimizer", "num_envs")] == ["fast", "rmsprop", 1]
    assert "PolicyTester" in jaxcade("train dqn breakout --load run", status=2)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("dqn pong --workers 2", "only with a3c or async-q"),
        ("dqn pong --loop async", "only with a3c or async-q"),
        ("a3c pong --loop host --address auto", "go together"),
        ("a3c pong --workers 0", "workers must be from 1"),
        ("a3c pong --preset nature", "Choose from fast, paper, legacy"),
        ("async-q pong --entropy-bonus 1", "there is no setting --entropy-bonus"),
        ("tests.toys:Soloist gym:CartPole-v1", "Soloist overrides run_episode"),
    ],
)
def test_a_mistake_gets_one_message(jaxcade, line, message):
    assert message in jaxcade(f"train {line} --out run", status=2)
    assert not Path("run").exists()


# Ray


def test_an_address_without_a_cluster_is_refused_at_once(jaxcade):
    pytest.importorskip("ray")
    train = f"train a3c gym:CartPole-v1 {SMALL} --address"
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        assert "found no Ray cluster" in jaxcade(f"{train} 127.0.0.1:{deaf.getsockname()[1]}", status=2)
    assert "must be HOST:PORT" in jaxcade(f"{train} 127.0.0.1:port", status=2)


def test_ray_actors_learn_are_replaced_report_errors_and_end_with_their_host(command, cluster):
    address, actors = cluster
    training = command(f"train a3c gym:tests.toys:Faulty-v0 --minutes 10 --address {address} --out run")
    training.wait_for(lambda: latest("staleness") and latest("score") > 0.5)  # random play scores -0.7
    assert len(actors()) == 2 and not training.workers()
    ours = [*actors()[0].parent().parent().children(recursive=True), *training.relatives()]
    listening = {
        each.laddr.ip
        for each in psutil.net_connections()
        if each.status == "LISTEN" and each.pid in {p.pid for p in ours}
    }
    assert listening <= {"127.0.0.1", "::ffff:127.0.0.1", "::1"}
    actors()[0].kill()
    training.wait_for(lambda: "as it was lost" in training.output and len(actors()) == 2)
    training.process.terminate()
    assert "Interrupted after" in training.ends(143, seconds=10)
    wait_for(lambda: not actors(), 30)

    steps, training = latest("step"), command("resume run --workers 1")
    training.wait_for(lambda: latest("step") > steps)
    training.process.kill()
    wait_for(lambda: not actors(), 60)

    Path("fail").touch()
    assert "KeyError: 'the lamp has gone out'" in command("resume run").ends(1)
