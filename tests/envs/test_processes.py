import multiprocessing
import os
import subprocess
import sys
import threading
from multiprocessing.connection import Connection
from pathlib import Path

import gymnasium
import numpy as np
import pytest

from jaxcade import envs
from jaxcade.envs.checks import BrokenEnvironment
from jaxcade.envs.gym import environment as gym
from tests.kill_drill import ROOT
from tests.toys import Sluggish

SLUGGISH = "gym:tests.toys:Sluggish-v0"


@pytest.fixture(autouse=True)
def on_two_cores_in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.setattr(gym, "core_count", lambda: 2)
    monkeypatch.chdir(tmp_path)


def played(**options):
    def factory():
        return gymnasium.wrappers.NormalizeReward(
            gymnasium.wrappers.RecordEpisodeStatistics(gymnasium.make("CartPole-v1"))
        )

    with envs.make(factory, 5, seed=3, **options) as env:
        seen = [env.reset()]
        for actions in np.random.default_rng(0).integers(2, size=(60, 5)):
            seen += [*env.step(actions), env.final_scores(np.zeros(5))]
        return env.helper_processes, seen


def test_copies_in_other_processes_play_the_same_games():
    (none, here), (two, elsewhere) = played(), played(processes=2)
    assert (none, two) == (0, 2) and sum(scores.sum() for scores in here[8::8]) > 100
    np.testing.assert_equal(elsewhere, here)
    assert not multiprocessing.active_children()


def test_only_a_slow_game_that_can_be_built_elsewhere_gets_processes_unasked():
    lock = threading.Lock()  # which no other process can be given
    for game, expected in (SLUGGISH, 2), ("gym:CartPole-v1", 0), (lambda: lock and Sluggish(), 0):
        with envs.make(game, 4, processes=None) as env:
            assert env.helper_processes == expected and len(env.reset()) == 4


@pytest.mark.slow
@pytest.mark.parametrize(
    ("how", "message"),
    [("raise", "(?s)toys.py.*ZeroDivisionError"), ("exit", "sys.exit"), ("die", "process has ended")],
)
def test_a_failure_in_another_process_is_named(how, message):
    with envs.make(SLUGGISH, 2, processes=2) as env:
        env.reset()
        env.step([0, 0])
        Path("fail").write_text(how)
        with pytest.raises(BrokenEnvironment, match="Sluggish-v0 is broken at its step 2") as caught:
            env.step([0, 0])
        assert caught.match(message)
    assert not multiprocessing.active_children()


def test_groups_of_atari_play_their_own_games_as_one_environment():
    with envs.make("breakout", 3, groups=2, exact=True) as env:
        assert [group.num_envs for group in env.groups] == [2, 1] and env.reset().shape == (3, 84, 84)
        state = env.get_state()
        first = [env.step([1, 1, 1]).observation for _ in range(30)]
        env.set_state(state)
        np.testing.assert_array_equal([env.step([1, 1, 1]).observation for _ in range(30)], first)
        assert not np.array_equal(np.array(first)[:, 0], np.array(first)[:, 2])


@pytest.mark.parametrize(
    ("game", "options", "message"),
    [
        ("pong", {"processes": 2}, "gym:ID"),
        ("gym:CartPole-v1", {"groups": 2}, "Atari"),
        ("pong", {"groups": 3}, "1 to"),
    ],
)
def test_what_cannot_be_shared_out_is_refused(game, options, message):
    with pytest.raises(ValueError, match=message):
        envs.make(game, 2, **options)


@pytest.mark.parametrize("processes", [0, 1])
def test_a_picture_between_sending_and_receiving_loses_no_step(processes):
    with envs.make("gym:tests.toys:Catch-v0", processes=processes) as env:
        env.reset()
        env.send([2])
        env.render()
        assert env.receive().observation[0, 6, 4] == 150


def test_neither_an_interrupt_nor_sigterm_puts_a_process_out_of_step(monkeypatch):
    def interrupt(pipe):
        raise KeyboardInterrupt

    with envs.make(SLUGGISH, processes=1) as env:
        env.reset()
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(Connection, "recv_bytes", interrupt)
            env.step([2])
        multiprocessing.active_children()[0].terminate()
        assert env.step([2]).observation[0, 6, 5] == 150


@pytest.mark.slow
@pytest.mark.brief
def test_a_script_gets_no_processes_unasked_and_ends_even_if_it_forgets_to_close_them():
    script = f"""
import jaxcade, tests.toys as toys
from jaxcade.envs import gym
gym.core_count = lambda: 2
step = toys.Sluggish.step
toys.Sluggish.step = lambda game, action: (step(game, action)[0], 7.0, True, False, {{}})
jaxcade.train("dqn", "{SLUGGISH}", steps=16, hidden_units=8, callback=lambda run, now: print(now.episodes[0].score))
(env := jaxcade.envs.make("{SLUGGISH}", processes=1)).reset()
"""
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    done = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True, text=True, timeout=120)
    assert (done.returncode, done.stdout.split()) == (0, ["7.0", "7.0"]), done.stderr
