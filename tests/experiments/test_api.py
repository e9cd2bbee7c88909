"""`jaxcade.train` and `jaxcade.resume`."""

import dataclasses
import os
import signal
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import gymnasium
import numpy as np
import pytest

from jaxcade import resume, train
from jaxcade.experiments.run.config import read_config
from jaxcade.experiments.run.objects import agree, recorded
from jaxcade.learners import DQNLearner
from tests.jax_toys import Catch
from tests.kill_drill import logged
from tests.toys import TinyBody

pytestmark = [pytest.mark.brief, pytest.mark.usefixtures("jaxcade")]

POLE = "gym:CartPole-v1"
SMALL = {"warmup_steps": 200, "hidden_units": 16, "steps": 800, "out": "run"}


def pole():
    return gymnasium.make("CartPole-v1")


def game_named(name):
    return gymnasium.make(name)


def test_a_function_may_need_the_environments_arguments(jaxcade):
    line = f"train dqn python:{__name__}:game_named --steps 8 --hidden-units 16"
    assert "after 8 steps" in jaxcade(f"{line} --env-arg name=CartPole-v1")
    assert "--env-arg" in jaxcade(line, 2)


class Mine(DQNLearner):
    pass


def test_it_makes_the_run_that_the_command_line_does(jaxcade, capsys, monkeypatch):
    monkeypatch.setenv("CRC32C_SW_MODE", "auto")  # as importing tensorboardX does
    before = dict(os.environ), signal.getsignal(signal.SIGINT)
    run = train(DQNLearner, POLE, **SMALL | {"out": Path("run")})
    out, err = capsys.readouterr()
    assert not out and "steps/s" in err and f"The saved weights scored {run.score:.1f}" in err
    assert (os.fspath(run), run.step, run.reason, type(run.learner)) == ("run", 800, "steps", DQNLearner)
    assert (dict(os.environ), signal.getsignal(signal.SIGINT)) == before
    jaxcade(f"train dqn {POLE} --warmup-steps 200 --hidden-units 16 --steps 800 --out command")
    train(config="run/config.toml", out="again")
    for name in "config.toml", "weights.safetensors", "best.safetensors":
        assert len({Path(folder, name).read_bytes() for folder in ("run", "command", "again")}) == 1
    assert resume(run, steps=880).step == 880
    assert train("dqn", POLE, load=run, steps=8).learner.settings.hidden_units == 16


def test_a_callback_stops_a_run_off_the_main_thread(caplog):
    def stop_early(run, progress):
        if progress.step == 400:
            run.stop()

    with ThreadPoolExecutor(1) as pool:
        run = pool.submit(train, "dqn", POLE, callback=stop_early, **SMALL).result()
    assert (run.step, run.reason) == (400, "callback")
    assert resume(run).step == 800 and "had a callback" in caplog.text


def test_a_failing_callback_loses_no_step():
    with pytest.raises(ZeroDivisionError):
        train("dqn", POLE, callback=lambda run, progress: 1 / (progress.step - 400), **SMALL)
    assert resume("run", steps=1).step == 400


def test_a_setting_that_a_callback_changed_outlives_a_resume():
    def change(run, progress):
        if progress.step == 80:
            run.learner.settings = run.learner.settings.replace(target_period_steps=123)

    run = train("dqn", POLE, callback=change, **SMALL)
    assert read_config(run.path / "config.toml")["target_period_steps"] != 123
    assert resume(run, steps=880).learner.settings.target_period_steps == 123


@pytest.mark.slow
@pytest.mark.parametrize(("env", "name"), [(pole, f"python:{__name__}:pole"), (Catch, "jax:tests.jax_toys:Catch")])
def test_objects_that_can_be_imported_are_named_and_need_not_be_given_again(jaxcade, env, name):
    run = train(Mine, env, network=TinyBody, **SMALL)
    named = {"algorithm": f"{__name__}:Mine", "env": name, "network": "tests.toys:TinyBody"}
    assert read_config(run.path / "config.toml").items() >= named.items()
    assert "after 880 steps" in jaxcade("resume run --steps 880")
    assert resume(run, steps=960, algorithm=Mine, env=env, network=TinyBody).step == 960
    assert "Mean score" in jaxcade(f"eval run --env {name} --network tests.toys:TinyBody")


@pytest.mark.parametrize("env", [lambda: pole(), Catch()], ids=["a lambda", "a JaxEnv"])
def test_other_objects_must_be_given_again(jaxcade, capsys, env):
    class Local(DQNLearner):
        pass

    objects = {"algorithm": Local, "env": env, "network": TinyBody()}
    run = train(**objects, **SMALL)
    assert f"scored {run.score:.1f}" in capsys.readouterr().err
    [error] = jaxcade("resume run --steps 880", 2).splitlines()
    assert "algorithm=..., env=..., network=... again to jaxcade.resume" in error
    assert "cannot be imported" in jaxcade("train --config run/config.toml", 2)
    with pytest.raises(ValueError, match=r"give network=\.\.\. again"):
        resume(run, steps=880, algorithm=Local, env=env)
    for name, other in ("algorithm", Mine), ("env", POLE), ("network", "mlp"), ("discount", 0.5):
        with pytest.raises(ValueError, match=f"has {name} = "):
            resume(run, steps=880, **objects | {name: other})
    resumed = resume(run, steps=880, **objects)
    assert type(resumed.learner) is Local and logged(run)[1][-1]["step"] == 880
    jaxcade("report run")


def test_records_tell_instances_apart_and_follow_a_class_out_of_a_script():
    target = dataclasses.make_dataclass("Target", ["tau"], frozen=True)
    assert agree(recorded(target(0.1)), recorded(target(0.1)))
    assert not agree(recorded(target(0.1)), recorded(target(0.2)))
    in_script = recorded(type("Mine", (), {"__module__": "__main__"}))
    assert in_script == "<object __main__:Mine>" and agree(in_script, recorded(Mine))


def test_a_single_environment_trains_and_is_evaluated_only_in_another():
    assert train("dqn", pole(), **SMALL).score is None
    other = gymnasium.wrappers.TransformReward(pole(), lambda reward: -reward)
    assert train("dqn", pole(), eval_env=other, **SMALL | {"out": "scored"}).score <= -8  # no pole falls sooner


def test_workers_build_their_own_environments_from_a_lambda():
    run = train("a3c", lambda: gymnasium.make("CartPole-v1"), workers=1, stop_at_score=5, **SMALL | {"steps": 20_000})
    assert run.reason == "stop_at_score" and run.score >= 5


SHARED = pole()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"lerning_rate": 1}, "^there is no setting 'lerning_rate'. Did you mean learning_rate"),
        ({"discount": 2}, "discount must be from 0 to 1"),
        *(({"seed": seed}, "seeds=N") for seed in ([1, 2], (1,), range(3), np.arange(2))),
        ({"seeds": [1, 2], "loop": "compiled"}, "seeds must be a whole number"),
        ({"env": None}, "name an algorithm and an environment"),
        ({"env": 1.5}, "not a float"),
        ({"env": dict}, "must build one"),
        ({"env": lambda: SHARED}, "same environment each time"),
        ({"env": SHARED, "stop_at_score": 100}, "stop_at_score needs evaluations"),
        ({"env": "python:no_such_module:make"}, "cannot import"),
        ({"algorithm": dict}, "not a subclass"),
        ({"algorithm": object()}, "a name or a learner class"),
        ({"callback": 3}, "callback must be a function"),
    ],
)
def test_a_mistake_is_one_exception_and_writes_nothing(settings, message):
    with pytest.raises(ValueError, match=message):
        train(**{"algorithm": "dqn", "env": POLE} | settings)
    assert not os.listdir()
