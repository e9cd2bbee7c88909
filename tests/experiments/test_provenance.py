"""A run knows what made it."""

import functools
import random
import subprocess
import sys
from pathlib import Path

import gymnasium
import numpy as np
import optax
import pytest

from jaxcade import envs, resume, train
from jaxcade.envs.functional import Truncation
from jaxcade.experiments.run.objects import agree, described, recorded
from jaxcade.experiments.run.user_envs import identify
from jaxcade.handlers import Recorder, evaluate
from jaxcade.learners import DQNLearner
from tests import jax_toys
from tests.kill_drill import logged
from tests.toys import Counter, Endless, Scripted

pytestmark = [pytest.mark.brief, pytest.mark.usefixtures("jaxcade")]
IDLE = {"num_envs": 2, "hidden_units": 4, "warmup_steps": 1_000, "eval_episodes": 2}
"""No update is ever compiled."""


def optimisers():
    schedules = (optax.warmup_cosine_decay_schedule(0, 1e-3, warmup, 100) for warmup in (10, 20))
    clipped = (optax.chain(optax.clip_by_global_norm(most), optax.adam(1e-3)) for most in (1, 2))
    return [optax.adam(1e-3), optax.adam(1.0), optax.sgd(1e-3), *map(optax.adam, schedules), *clipped]


def environments():
    def lasting(steps):
        return lambda: Counter(length=steps)

    return [
        lambda: gymnasium.make("CartPole-v1"),
        lambda: gymnasium.make("CartPole-v1", max_episode_steps=5),
        lambda: Counter(length=2 + len("a")),
        lambda: Counter(length=2 - len("a")),
        *map(lasting, (3, 4)),
        *(functools.partial(Counter, length=steps) for steps in (3, 4)),
        *(gymnasium.make("Pendulum-v1", g=gravity) for gravity in (1, 2)),
        *(Truncation(jax_toys.Counter(steps), 9) for steps in (3, 4)),
    ]


@pytest.mark.parametrize(("made", "record"), [(optimisers, recorded), (environments, lambda env: identify(env)[0])])
def test_objects_agree_only_if_they_were_made_alike(made, record):
    first, again = (list(map(record, made())) for _ in range(2))
    assert [[agree(one, other) for other in again] for one in first] == np.eye(len(first), dtype=bool).tolist()


def test_a_record_is_the_same_in_another_process_and_an_older_one_agrees():
    code = "import optax, jaxcade.experiments.run.objects as o; print(o.recorded(optax.adamw(1e-3)))"
    theirs = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.strip()
    assert theirs == recorded(optax.adamw(1e-3)) and agree(described(optax.adamw(1e-3)), theirs)


def test_a_function_may_count_and_log_its_calls():
    count, log = 0, []

    def build():
        nonlocal count
        count += 1
        log.append(count)
        return Counter()

    assert identify(build)[0] == identify(build)[0]


def test_a_resume_refuses_other_objects_and_a_report_keeps_them_apart(jaxcade):
    objects = {"env": lambda: Counter(length=2), "optimizer": optax.adam(1e-3)}
    train("dqn", **objects, **IDLE, steps=8, out="runs/a")
    train("dqn", **objects | {"optimizer": optax.adam(1.0)}, **IDLE, seed=1, steps=12, out="runs/b")
    for name, other in ("env", lambda: Counter(length=3)), ("optimizer", optax.adam(1.0)):
        with pytest.raises(ValueError, match=f"has {name} = "):
            resume("runs/a", steps=12, **objects | {name: other})
    assert resume("runs/a", steps=12, env=lambda: Counter(length=2), optimizer=optax.adam(1e-3)).step == 12
    jaxcade("report runs --no-clips")
    assert "Settings that differ" in Path("report.html").read_text()


def test_a_run_keeps_its_opponent():
    pytest.importorskip("pettingzoo")
    game = "pettingzoo:tests.game_toys"
    DQNLearner.for_env(envs.make(game, opponent="random"), hidden_units=4, seed=0).save("rival.safetensors")
    weights = Path("rival.safetensors").read_bytes()
    train("dqn", game, opponent="rival.safetensors", **IDLE, steps=8, eval_every=8, out="run")
    Path("rival.safetensors").unlink()
    assert resume("run", steps=16).score is not None and "rival.safetensors" in Path("run/config.toml").read_text()
    assert Path("run/state/opponent.safetensors").read_bytes() == weights


class Dice(Counter):
    """Draws from both global generators, as it is built and as it plays."""

    def __init__(self):
        stake = random.random()
        super().__init__(length=1, reward=lambda step: stake + np.random.rand() + random.random())


def test_a_seed_decides_the_global_generators_and_then_gives_them_back():
    train("dqn", Dice, **IDLE, steps=8, eval_every=4, out="one")
    np.random.seed(1)
    train("dqn", Dice, **IDLE, steps=8, eval_every=4, out="two")
    assert np.random.rand() == np.random.RandomState(1).rand() and logged("one") == logged("two")
    train("dqn", Dice, **IDLE, steps=8, out="unscored")
    assert logged("unscored")[0] == logged("one")[0]
    resume("one", steps=16)
    assert len({score for _, score, _ in logged("one")[0]}) == 16


@pytest.mark.slow
def test_so_it_does_in_other_processes():
    def scores():
        with envs.make(Dice, processes=1) as env:
            return evaluate(env, Scripted(), 2).scores

    assert scores() == scores()


def test_a_dataset_takes_the_games_of_only_one_environment():
    def record(game, folder):
        env = envs.make(game)
        with Recorder(folder, env.spec) as recorder:
            evaluate(env, Scripted(), 1, record=recorder.add)
        return len(recorder.lengths)

    assert [record(game, "pole") for game in ("gym:CartPole-v1", lambda: gymnasium.make("CartPole-v1"))] == [1, 2]
    assert record(Counter, "toys") == 1
    for game, folder in ("gym:CartPole-v0", "pole"), (Endless, "toys"):
        with pytest.raises(ValueError, match="record in a new folder"):
            record(game, folder)
