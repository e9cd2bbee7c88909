"""The `fast` presets of PQN and PPO on Atari, and their parts."""

import math
import shutil
from pathlib import Path

import jax
import numpy as np
import pytest

from jaxcade import envs
from jaxcade.experiments.run.config import stored_settings
from jaxcade.handlers import HostLoop, StateFolder
from jaxcade.learners import PPOLearner, PPOSettings, PQNLearner, PQNSettings
from jaxcade.learners.on_policy import LossBatch
from jaxcade.learners.pqn import q_lambda_loss
from tests.manual import first_releases_settings
from tests.toys import Catch, catch_score

DATA = Path(__file__).parents[1] / "data"


@pytest.mark.parametrize("kind", [PQNSettings, PPOSettings])
def test_the_discount_rises_smoothly_unless_it_is_given(kind):
    settings = kind.preset("fast")
    course = [settings.hyperparameters_at(step)["discount"] for step in (0, 500_000, 1_000_000, 2_000_000)]
    assert course == pytest.approx([0.97, 1 - math.sqrt(0.03 * 0.01), 0.99, 0.99])
    for given in kind.preset("fast", discount=0.999), settings.replace(discount=0.999):
        assert given.hyperparameters_at(0)["discount"] == pytest.approx(0.999)
    assert kind.preset("large").network == "wide"


def test_a_discount_that_is_set_by_hand_holds_at_once():
    learner = PPOLearner.for_env(envs.make(Catch), network="linear", horizon_steps=1000, first_discount=0.5)
    assert learner.algorithm.now(learner.state).discount == pytest.approx(0.5)
    learner.cnn.discount = 0.999
    assert learner.algorithm.now(learner.state).discount == pytest.approx(0.999)


def test_the_action_gap_lowers_a_target_by_the_regret_that_it_was_played_with():
    played, weights = np.float32([[1, 3], [1, 3]]), np.float32([0.5, 0.5])
    rows = LossBatch(np.int32([0, 1]), played, np.float32([5, 5]), None, weights)
    gradient = jax.grad(lambda q: q_lambda_loss(q, None, rows, PQNSettings(action_gap=0.5))[0])(np.zeros((2, 2)))
    assert -2 * gradient == pytest.approx(np.array([[4, 0], [0, 5]]))


@pytest.mark.parametrize(("name", "kind"), [("ppo", PPOLearner), ("pqn", PQNLearner)])
def test_a_scripts_state_from_the_first_release_opens_with_the_changelogs_settings(name, kind, tmp_path):
    """That release built the same three objects, and saved 20 steps into a rollout of 32."""
    env = envs.make("ale-ram:breakout", 1)
    learner = kind.for_env(env, hidden_units=2, warmup_steps=20, **first_releases_settings(name))
    loop = HostLoop(env, learner)
    with StateFolder(shutil.copytree(DATA / f"state-v1-script-{name}", tmp_path / "state")) as states:
        assert states.restore(learner=learner, loop=loop)
    assert (learner.settings.network, learner.settings.horizon_steps, learner.rollout_steps) == ("fast", 0, 32)
    assert list(loop.run(44))[-1].step == 128 and learner.metrics()["updates"] == 4  # as there


@pytest.mark.parametrize(
    ("folder", "kind"), [("run-v1-pqn", PQNSettings), ("run-v1-ppo-mid-game", PPOSettings), ("run-v2-ppo", PPOSettings)]
)
def test_an_older_run_keeps_its_own_recipe(folder, kind):
    settings = kind.preset("fast", **stored_settings(DATA / folder)[1])  # as for Atari
    assert not any(getattr(settings, name, 0) for name in ("horizon_steps", "weight_averaging", "action_gap"))


@pytest.mark.slow
def test_pqn_learns_with_all_the_parts_of_its_recipe():
    short = {"network": "mlp", "hidden_units": 32, "warmup_steps": 200, "epsilon_steps": 8_000, "horizon_steps": 20_000}
    learner = PQNLearner.for_env(envs.make(Catch), **PQNSettings.FAST["atari"] | short | {"batch_size": 32})
    list(HostLoop(envs.make(Catch, 16), learner).run(30_000))
    assert catch_score(learner) > 0.5  # random play scores -0.7
