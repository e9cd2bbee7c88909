"""`AsyncLoop` with real processes."""

import multiprocessing
import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import closing

import numpy as np
import psutil
import pytest

from jaxcade import envs
from jaxcade.handlers import AsyncLoop, WorkerError
from jaxcade.learners import AsyncA3CLearner, AsyncTargetLearner, DQNLearner
from tests.toys import Catch, Counter, Overpaying, catch_score

pytestmark = pytest.mark.slow

SMALL = {"hidden_units": 16, "warmup_steps": 40}


def run_until(steps, condition, seconds=180):
    """Returns the games that ended meanwhile."""
    deadline, games = time.monotonic() + seconds, []
    while not condition():
        assert time.monotonic() < deadline
        games += next(steps).episodes
    return games


@pytest.mark.parametrize("kind", [AsyncA3CLearner, AsyncTargetLearner])
def test_two_workers_learn_to_catch(kind):
    env = envs.make(Catch, 8)
    # No seed fixes the order of the updates, and a Q-learner that stops exploring early may never find some catches.
    schedules = {"epsilon_steps": 50_000, "annealing_steps": 50_000} if kind is AsyncTargetLearner else {}
    learner = kind.for_env(env, **schedules)
    loop = AsyncLoop(env, learner, workers=2)
    games = [game for progress in loop.run(50_000) for game in progress.episodes]
    assert catch_score(learner) > 0.4  # random play scores -0.7
    assert loop.step == learner.shared_steps and 0 <= loop.step - 50_000 < 8 * learner.rollout_steps
    assert sum(loop.updates_by_worker) == learner.metrics()["updates"] and min(loop.updates_by_worker) > 0
    assert {game.length for game in games} == {6} and abs(len(games) - loop.step / 6) < 50
    assert not multiprocessing.active_children()


def test_workers_have_their_own_cores_and_seeds_wait_for_no_other_and_are_replaced(caplog):
    class Telling(Counter):
        """Its score is the first random number that it drew."""

        def reset(self, *, seed=None, options=None):
            result = super().reset(seed=seed)
            self.number = getattr(self, "number", None) or self.np_random.random()
            self.reward = lambda step: self.number * (step == 1)
            return result

    env = envs.make(Telling)
    loop = AsyncLoop(env, AsyncA3CLearner.for_env(env, "legacy", **SMALL), workers=2)
    counts = loop.updates_by_worker
    with closing(loop.run()) as steps:
        games = run_until(steps, lambda: min(counts) > 5)
        workers = sorted(multiprocessing.active_children(), key=lambda process: int(process.name.split("-")[1]))
        if hasattr(os, "sched_getaffinity") and len(os.sched_getaffinity(0)) > 1:
            shares = [
                {core for thread in psutil.Process(each.pid).threads() for core in os.sched_getaffinity(thread.id)}
                for each in workers
            ]
            assert not shares[0] & shares[1] and shares[0] | shares[1] == os.sched_getaffinity(0)

        os.kill(workers[0].pid, signal.SIGSTOP)
        paused, other = counts
        games += run_until(steps, lambda: counts[1] > other + 200)
        assert counts[0] <= paused + 1 and loop.metrics()["staleness"] == 0
        os.kill(workers[0].pid, signal.SIGCONT)
        paused = counts[0]
        games += run_until(steps, lambda: counts[0] > paused)
        assert loop.metrics()["staleness"] > 1  # one of the last 100 gradients is about 200 updates old

        workers[1].kill()
        other = counts[1]
        games += run_until(steps, lambda: counts[1] > other + 10)
        assert "starting another worker 1, as it was killed by signal 9" in caplog.text
        assert loop.step == 5 * sum(counts) and len({game.score for game in games}) == 3
        os.kill(workers[0].pid, signal.SIGSTOP)  # it must not outlast the loop
    assert not multiprocessing.active_children()


def test_a_loss_that_is_not_finite_in_a_worker_stops_the_loop_and_spares_the_weights():
    env = envs.make(Overpaying)
    learner = AsyncTargetLearner.for_env(env, scale_rewards=False, **SMALL)
    with pytest.raises(WorkerError, match="FloatingPointError: the loss turned NaN"):
        list(AsyncLoop(env, learner, workers=1).run(5_000))
    assert all(np.isfinite(each).all() for each in learner.cnn.get_parameters())
    assert learner.cnn.updates and not multiprocessing.active_children()


def test_a_worker_that_can_never_start_is_not_started_for_ever():
    env = envs.make(lambda: os._exit(3) if multiprocessing.parent_process() else Counter())
    with pytest.raises(WorkerError, match=r"could not start, 3 times in a row\. It exited with status 3"):
        list(AsyncLoop(env, AsyncA3CLearner.for_env(env, **SMALL), workers=1).run())


def test_a_script_needs_no_guard_and_may_register_an_environment_that_starts_a_process(tmp_path):
    (tmp_path / "script.py").write_text("""
import multiprocessing, gymnasium
from jaxcade import envs
from gymnasium.envs.classic_control import CartPoleEnv
from jaxcade.handlers import AsyncLoop
from jaxcade.learners import AsyncA3CLearner

class Mine(CartPoleEnv):
    def close(self):
        helper = multiprocessing.get_context("spawn").Process(target=print, args=("closed",))
        if multiprocessing.parent_process():
            helper.start()
            helper.join()

print("top")
gymnasium.register("Mine-v0", Mine)
env = envs.make("gym:Mine-v0")
print(list(AsyncLoop(env, AsyncA3CLearner.for_env(env, "legacy"), 1).run(20))[-1].step)
""")
    done = subprocess.run([sys.executable, tmp_path / "script.py"], capture_output=True, text=True, timeout=180)
    assert done.stdout.split() == ["top", "closed", "20"], done.stderr


def test_what_cannot_run_in_workers_is_refused_by_name():
    env = envs.make(Counter)
    learner = AsyncA3CLearner.for_env(env, **SMALL)
    with pytest.raises(TypeError, match="DQNLearner is not an asynchronous learner"):
        AsyncLoop(env, DQNLearner.for_env(env))
    with pytest.raises(ValueError, match="an id or a function"):
        AsyncLoop(envs.make(Counter()), learner)
    with pytest.raises(ValueError, match="workers must be from 1"):
        AsyncLoop(env, learner, workers=0)
    learner.lock = threading.Lock()
    with pytest.raises(WorkerError, match=r"cannot be sent to a worker.*lock"):
        list(AsyncLoop(env, learner).run())
