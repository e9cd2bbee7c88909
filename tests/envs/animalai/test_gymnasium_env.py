"""`GymnasiumEnv` and `animalai:PATH`, through the stand-in."""

from dataclasses import replace

import gymnasium
import numpy as np
import pytest

from jaxcade import envs
from jaxcade.envs.animalai import GymnasiumEnv
from jaxcade.envs.animalai.clock import at_2019_pace, ran_out_of_time
from jaxcade.envs.animalai.jax_player import JaxPlayer
from jaxcade.envs.arena import Arena, ArenaPlan
from jaxcade.envs.arena.sources import plans_in
from jaxcade.envs.spec import ArenaProtocol
from jaxcade.experiments.algorithms import learner_class
from jaxcade.handlers import AsyncLoop, HostLoop, evaluate
from jaxcade.learners import DQNLearner, DQNTester
from tests.envs.animalai.arenas import FOOD, FORWARD, IDLE, RIGHT, SIDE, arena, config, item, saved
from tests.every_learner import OFFLINE, ONLINE, agreement_with_a_habit, exhaustive_but
from tests.manual import write_files

pytestmark = pytest.mark.slow

SMALL = ArenaProtocol(resolution=SIDE)


def episode(env, action):
    """The steps, the score, and whether it was terminated and truncated."""
    rewards = []
    while True:
        _, reward, terminated, truncated, _ = env.step(action)
        rewards.append(reward)
        if terminated or truncated:
            return len(rewards), sum(rewards), terminated, truncated


@pytest.mark.parametrize(("time_rule", "steps"), [("2019", 30), ("current", 50)])
def test_a_time_out_is_told_from_an_ending_that_takes_the_last_health(executable, time_rule, steps):
    dangers = [item("BadGoal", z=23), item("DeathZone", z=24, size=3), item("GoodGoal", z=23), item("HotZone", size=30)]
    plans = list(config(arena(t=30), *(arena(each, t=30) for each in dangers)).arenas.values())
    results = {}
    with GymnasiumEnv(plans, executable().path, ArenaProtocol(SIDE, time_rule=time_rule)) as env:
        while len(results) < len(plans):
            observation, info = env.reset()
            assert observation in env.observation_space
            results[info["arena"]] = episode(env, FORWARD)
        with pytest.raises(gymnasium.error.ResetNeeded):
            env.step(IDLE)
    assert results[0] == (steps, pytest.approx(-1, abs=1e-5), False, True)
    assert [results[index][2:] for index in (1, 2, 3, 4)] == [(True, False)] * 3 + [(False, True)]


@pytest.mark.parametrize(
    ("t", "health", "reward", "expected"),
    [(250, 0, -0.0024, True), (1, 0, -0.6, True), (1, 0, -1.1, False), (0, 0, -0.5, False), (250, 50, -0.0024, False)],
)
def test_only_time_takes_the_last_health_gently(t, health, reward, expected):
    assert ran_out_of_time(ArenaPlan(t), health, reward) is expected


@pytest.mark.parametrize(
    ("blackouts", "sent"), [([], []), ([-20], [-12]), ([-1], [-1]), ([5, 10, 25], [3, 6, 15]), ([1, 2, 10], [6])]
)
def test_the_2019_rule_shortens_times_by_three_fifths(blackouts, sent):
    assert at_2019_pace(ArenaPlan(250, blackouts=blackouts)) == ArenaPlan(150, blackouts=sent)


def test_it_plays_just_as_the_jax_arena_does(executable, tmp_path):
    path = saved(tmp_path, arena(item("GoodGoal", z=14), t=50, blackouts=[5, 35]))
    protocol = ArenaProtocol(SIDE, rays=2, ray_degrees=30, action_repeat=2, half_turn=True)
    ours, reference = envs.make(f"arena:{path}", protocol=protocol).spec, JaxPlayer(protocol, 0)
    with envs.make(f"animalai:{path}", 2, protocol=protocol, player=executable().path) as env:
        assert env.spec == replace(ours, id=f"animalai:{path}")
        start, expected = env.reset(), reference.reset(plans_in(path)[0])
        for action, held in [(IDLE, [RIGHT] * 30)] + [(FORWARD, [FORWARD] * 2)] * 3:
            got, outcomes = env.step([action, RIGHT]), [reference.step(each) for each in held]
            assert got.reward == pytest.approx([sum(each.reward for each in outcomes), -2 / 50], abs=1e-5)
            assert got.observation["camera"][0].any() == outcomes[-1].observation["camera"].any()
        for name, part in outcomes[-1].observation.items():
            np.testing.assert_allclose(got.observation[name][0], part, atol=1e-4)
            np.testing.assert_allclose(start[name][0], expected.observation[name], atol=1e-4)
        np.testing.assert_equal(env.render(), got.observation["camera"][0])

        while not got.ended.any():
            got = env.step([FORWARD, RIGHT])
        assert (got.terminated.tolist(), got.truncated.tolist()) == ([True, False], [False, False])
        assert got.successor["velocity"][0, 2] > 5
        np.testing.assert_equal(got.observation["camera"][0], start["camera"][0])


def test_rays_are_as_wide_as_the_player_says(executable, tmp_path):
    protocol, path = ArenaProtocol(0, rays=2), saved(tmp_path, FOOD)
    player = executable("more-tags")
    with GymnasiumEnv(path, player.path, protocol) as env:
        ours = Arena.of([ArenaPlan()], protocol).observation_space
        assert list(env.observation_space) == ["rays", "velocity"]
        assert env.reset()[0]["rays"].size == env.observation_space["rays"].shape[0] == ours["rays"].shape[0] + 15
        with pytest.raises(ValueError, match="from 0 to 8"):
            env.step(9)
        with pytest.raises(ValueError, match="no picture"):
            env.render()
    assert "-nographics" in player.starts()[0][2]


def test_without_a_player_the_error_names_both_remedies(tmp_path):
    with pytest.raises(ValueError, match=r"--player EXE, or use arena:.*arena\.yaml"):
        envs.make(f"animalai:{saved(tmp_path, FOOD)}")


def test_players_that_have_started_are_closed_when_a_later_one_fails(executable, tmp_path):
    player, only_once = executable(), tmp_path / "once"
    only_once.write_text(f'#!/bin/sh\nmkdir {tmp_path}/started && exec {player.path} "$@"\n')
    only_once.chmod(0o755)
    with pytest.raises(ChildProcessError, match="exited with status 1") as kept:
        envs.make(f"animalai:{saved(tmp_path, FOOD)}", 2, protocol=SMALL, player=str(only_once))
    assert kept.tb and player.noted("quit") == [True]
    player.assert_gone()


@pytest.fixture(scope="module")
def choice(executable, tmp_path_factory):
    """Food on one side and poison on the other, and only the camera says which."""
    arenas = [arena(item("GoodGoal", 20 + x, 22, 3), item("BadGoal", 20 - x, 22, 3), t=15) for x in (-2.3, 2.3)]
    path, player = saved(tmp_path_factory.mktemp("choice"), *arenas), executable()
    with envs.make(f"animalai:{path}", 2, protocol=replace(SMALL, action_repeat=3), player=player.path) as env:
        yield env, player


@pytest.mark.parametrize("algorithm", exhaustive_but(["ppo", "a3c", "evolve"], ONLINE))
def test_every_learner_trains(choice, algorithm):
    env, player = choice
    short = {"rollout_steps": 4, "batch_size": 8, "epochs": 1}
    changes = {"evolve": {"population": 2}, "pqn": short, "ppo": short}.get(algorithm, {})
    learner = learner_class(algorithm).for_env(env, warmup_steps=16, network="linear", **changes)
    players, has_worker = len(player.starts()), algorithm == "a3c"
    for _ in (AsyncLoop(env, learner, workers=1) if has_worker else HostLoop(env, learner)).run(2_000):
        if learner.metrics()["updates"] >= 2:
            break
    assert learner.metrics()["updates"] >= 2
    assert all(np.isfinite(each).all() for each in learner.cnn.get_parameters())
    assert len(player.starts()) == players + env.num_envs * has_worker


@pytest.mark.parametrize("algorithm", OFFLINE)
def test_an_offline_learner_takes_up_a_recorded_habit(choice, algorithm, tmp_path):
    assert agreement_with_a_habit(algorithm, choice[0], tmp_path) > 0.9


def test_dqn_learns_to_pick_the_food(choice):
    env, _ = choice
    env.reseed(0)
    small = {"network": "mlp", "hidden_units": 64, "frame_stack": 1, "batch_size": 32, "update_period_steps": 1}
    learner = DQNLearner.for_env(env, seed=0, warmup_steps=100, epsilon_steps=300, hold_steps=1, **small)
    for _ in HostLoop(env, learner).run(400):
        pass
    trained, random = (evaluate(env, DQNTester(1, 9, learner.cnn, chance, seed=0), 10).mean for chance in (0, 1))
    assert trained > 1.5 > 0 > random  # food is worth 3, and always going to one side scores below 0


def test_the_manuals_examples_run(executable, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "AnimalAI").mkdir()
    (tmp_path / "AnimalAI/animalAI.x86_64").symlink_to(executable().path)
    write_files("docs/arena.md", tmp_path)
    exec("\n".join(write_files("docs/unity.md", tmp_path)), {})
    assert -1.1 < float(capsys.readouterr().out.split()[-1]) < 2
