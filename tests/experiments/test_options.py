"""An environment's arguments and wrappers, and the numbers in its info."""

import json
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium.vector import AutoresetMode, SyncVectorEnv

from jaxcade import envs
from jaxcade.envs.options import Options
from jaxcade.experiments.run.config import read_config
from jaxcade.experiments.sweep.grid import read_grid
from jaxcade.handlers import HostLoop
from jaxcade.learners import PPOLearner
from tests.control_toys import STEPS, Doubled, Reach

pytestmark = pytest.mark.brief


@pytest.mark.parametrize(
    ("text", "value"),
    [
        *[("false", False), ("True", True), ("none", None), ("1e-3", 0.001), ("-2", -2), ("inf", np.inf)],
        *[
            ("8x8", "8x8"),
            ("rgb_array", "rgb_array"),
            ("'3'", "3"),
            ("a/b.xml", "a/b.xml"),
            ("x=1", "x=1"),
            ("S#G", "S#G"),
            ("", ""),
        ],
        *[("[SF, true]", ["SF", True]), ("1,2", (1, 2)), ("print(1)", "print(1)"), ("[" * 999, "[" * 999)],
    ],
    ids=lambda each: str(each)[:12],
)
def test_a_value_is_read_as_people_write_it_and_survives_its_record(text, value):
    options = Options.of(f"key={text}")
    assert repr(options.keywords) == repr({"key": value})
    assert Options.of(options.arguments) == options == Options.of({"key": value})


@pytest.mark.parametrize(
    ("env", "options", "message"),
    [
        ("gym:Reach-v0", {"env_args": "bonus"}, "KEY=VALUE"),
        ("gym:Reach-v0", {"env_args": {"bonus": object()}}, "give a function"),
        ("gym:Reach-v0", {"env_args": {"bonus": "x" * 20_000}}, "over the limit"),
        ("gym:Reach-v0", {"env_args": "bonsu=1"}, "cannot be built with bonsu=1"),
        ("gym:Reach-v0", {"wrappers": "TimeLimit"}, "MODULE:CLASS"),
        ("gym:Reach-v0", {"wrappers": "gymnasium.wrappers:TimeLimit"}, "cannot be wrapped.*max_episode_steps"),
        ("gym:Reach-v0", {"wrappers": "gymnasium.wrappers:Nothing"}, "cannot import"),
        ("gym:Reach-v0", {"wrappers": [lambda env: env]}, "give a function"),
        ("pong", {"env_args": "mode=1"}, "gym:ale_py:ALE/Pong-v5"),
        (Reach(), {"env_args": "bonus=1"}, "built already"),
    ],
)
def test_a_mistake_is_named(env, options, message):
    with pytest.raises(ValueError, match=message):
        envs.make(env, **options)


@pytest.mark.parametrize(
    "wrapper",
    ["os:system", "gymnasium.wrappers:gym.make", "gymnasium.wrappers:RecordVideo(video_folder='x')", "mine:Wrapper"],
)
def test_a_file_alone_may_name_only_harmless_wrappers(wrapper):
    assert Options.of(wrappers=[gymnasium.wrappers.ClipAction, wrapper]).untrusted == [wrapper]


def test_a_workers_copy_is_built_alike():
    env = envs.make("gym:Reach-v0", env_args={"bonus": 100}, wrappers=[Doubled]).recipe(seed=1)
    env.reset()
    assert env.step([[0, 0]]).reward[0] == pytest.approx(200, abs=4)


def test_a_jax_environment_takes_them_too():
    limit = "jaxcade.envs.functional:Truncation(max_steps=5)"
    for options, length in ({"env_args": "max_steps_in_episode=3"}, 3), ({"wrappers": limit}, 5):
        env = envs.make("gymnax:Pendulum-v1", **options)
        env.reset()
        assert [bool(env.step([[0]]).ended[0]) for _ in range(length)] == [False] * (length - 1) + [True]


def test_evaluating_resuming_and_reporting_play_the_environment_that_was_trained(jaxcade):
    limit = "gymnasium.wrappers:TimeLimit(max_episode_steps=2)"
    jaxcade(f"train ppo gym:Reach-v0 --env-arg bonus=100 --wrapper {limit} --steps 64 --out run")
    jaxcade("resume run --steps 128")
    assert read_config(Path("run/config.toml"))["env_args"] == ["bonus=100"]
    result = json.loads(jaxcade("eval run --json"))
    assert (round(result["mean"], -1), result["info"]["t"]) == (200, 2)
    assert result["protocol"] == f"gym:Reach-v0, bonus=100, {limit}"
    assert "Info:     is_success 1, t 2" in jaxcade("eval run --env-arg bonus=5 --video a.gif --show-values")
    jaxcade("report run --no-clips --out report.html")
    assert "is_success" in Path("report.html").read_text()


def test_a_users_wrapper_must_be_named_again(jaxcade):
    own = "--wrapper tests.control_toys:Doubled"
    jaxcade(f"train ppo gym:Reach-v0 --env-arg bonus=100 {own} --steps 16 --out run")
    assert own in jaxcade("eval run", status=2)
    result = json.loads(jaxcade(f"eval run --json {own}"))
    assert round(result["mean"], -2) == 400 and "Doubled" in result["protocol"]  # the score is the game's own
    assert own in jaxcade("train ppo gym:Reach-v0 --load run", status=2)
    jaxcade(f"train ppo gym:Reach-v0 --load run {own} --env-arg max_episode_steps=3 --steps 16 --out more")
    assert read_config(Path("more/config.toml"))["env_args"] == ["bonus=100", "max_episode_steps=3"]


@pytest.mark.parametrize("lines", ["[env_args]\nbonus = 3", "env-arg = ['bonus=3']", "ENV_ARG = {bonus = 3}"])
def test_a_config_gives_them_and_a_flag_adds_to_them(jaxcade, lines):
    Path("a.toml").write_text(f"algorithm = 'ppo'\nenv = 'gym:Reach-v0'\nsteps = 16\n{lines}")
    jaxcade("train --config a.toml --env-arg max_episode_steps=2 --out run")
    assert read_config(Path("run/config.toml"))["env_args"] == ["bonus=3", "max_episode_steps=2"]


def test_a_sweep_varies_them(tmp_path):
    lines = (
        "algorithm = 'ppo'\nenv = 'gym:Reach-v0'\nwrappers = [[], ['a:B', 'c:D']]\n[env_args]\nbonus = [1, 2]\nx = 0"
    )
    (tmp_path / "grid.toml").write_text(lines)
    cells = read_grid(tmp_path / "grid.toml").cells
    assert {(cell.settings["env_args"], cell.settings["wrappers"]) for cell in cells} == {
        ((f"bonus={bonus}", "x=0"), wrappers) for bonus in (1, 2) for wrappers in ((), ("a:B", "c:D"))
    }
    assert len({cell.label for cell in cells}) == 4


@pytest.mark.parametrize("mode", [None, *AutoresetMode])
def test_a_learner_gets_the_info_that_it_asks_for(mode):
    counts = []

    class Curious(PPOLearner):
        info_keys = ("t",)

        def learn(self, rollout):
            counts.extend(rollout.info["t"][rollout.valid[:, 0], 0].tolist())

    env = envs.make(SyncVectorEnv([Reach] * 2, autoreset_mode=mode) if mode else Reach, 2)
    loop = HostLoop(env, Curious.for_env(env, rollout_steps=2))
    list(loop.run(20))
    assert counts[:8] == [1, 2, 3, 4] * 2
    assert [info["t"] for info in loop.recent_infos] == [STEPS] * 4
