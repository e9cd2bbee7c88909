"""Cloning and IQL learn from recordings."""

import jax
import numpy as np
import pytest

from jaxcade import envs
from jaxcade.handlers import OfflineLoop, Rollout, evaluate
from jaxcade.learners import BCLearner, DQNLearner, IQLLearner, PolicyTester, PPOLearner
from jaxcade.networks.losses import equations as losses
from tests.every_learner import record
from tests.toys import Catch, Counter, Scripted


def trained(kind, game, folder, steps, **changes):
    env = envs.make(game)
    learner = kind.for_env(env, **changes)
    for _ in OfflineLoop(env, learner, folder).run(steps):
        pass
    return learner


def score(policy, greedy=None):
    return evaluate(envs.make(Catch, 20, seed=99), PolicyTester(1, 3, policy, greedy=greedy, seed=0), 100).mean


def test_cloning_plays_as_well_as_the_recorded_player(tmp_path):
    assert record(tmp_path, envs.make(Catch, 20), Scripted(skill=1), 60) == 1
    learner = trained(BCLearner, Catch, tmp_path, 40_000)
    assert score(learner.cnn) > 0.9 and learner.metrics()["agreement"] > 0.99  # random play scores -0.7


@pytest.mark.slow
def test_iql_wins_from_play_that_is_mostly_a_bad_habit_which_cloning_copies(tmp_path):
    assert record(tmp_path, envs.make(Catch, 20), Scripted(skill=0.3, choices=[0, 0, 0, 1, 2]), 500) < 0
    learner = trained(IQLLearner, Catch, tmp_path, 100_000)
    assert score(learner.cnn) > 0.8
    assert score(trained(BCLearner, Catch, tmp_path, 40_000).cnn) < 0.4

    learner.save(tmp_path / "weights")
    assert score(tmp_path / "weights") == score(learner.cnn) > score(learner.cnn, greedy=False)
    for kind in PPOLearner, IQLLearner, BCLearner:  # any policy's learner can go on from it
        assert score(kind.for_env(envs.make(Catch), load=tmp_path / "weights").cnn, greedy=True) == score(learner.cnn)


@pytest.mark.slow
@pytest.mark.parametrize(("ending", "values"), [("terminated", [1.75, 1.5, 1]), ("truncated", [2, 2, 2])])
def test_iql_finds_the_values_and_bootstraps_only_from_a_cut(tmp_path, ending, values):
    class Corridor(Counter):
        def __init__(self):
            super().__init__(length=3, ending=ending, reward=lambda step: 1.0)

        def observe(self):
            return np.eye(3, dtype=np.float32)[(self.t - 1) % 3]

    record(tmp_path, envs.make(Corridor, 20), Scripted(), 20)
    cnn = trained(IQLLearner, Corridor, tmp_path, 40_000, discount=0.5, n_step=2, weight_averaging=0.5).cnn
    np.testing.assert_allclose(cnn.module.apply(cnn.get_variables(), np.eye(3)[:, None])[1], values, atol=0.05)


def test_the_expectile_of_a_coin_is_its_own_level():
    slope = jax.grad(lambda value: losses.expectile_loss(value, np.array([0.0, 1.0]), 0.8).sum())
    assert slope(0.79) < 0 < slope(0.81)


def test_the_loop_refuses_another_learner_and_another_game(tmp_path):
    record(tmp_path, envs.make(Catch, 20), Scripted(), 1)
    with pytest.raises(TypeError, match="not a DQNLearner"):
        trained(DQNLearner, Catch, tmp_path, 1)
    with pytest.raises(ValueError, match=r"holds observations of bytes of shape \(7, 7\)"):
        trained(BCLearner, Counter, tmp_path, 1)


def test_iql_learns_from_a_subclasss_rewards():
    class Gloomy(IQLLearner):
        def shape_rewards(self, rollout):
            return super().shape_rewards(rollout) - 5

    learner = Gloomy.for_env(envs.make(Counter), hidden_units=8)
    assert learner.as_learned(Rollout.of_one(np.zeros(3), 0, 1.0, np.zeros(3))).reward == -4
