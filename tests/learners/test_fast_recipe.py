"""The `fast` preset for Atari, its parts under both loops, and the suite's measure."""

import functools
import math
import shutil
from pathlib import Path

import jax
import numpy as np
import optax
import pytest

from benchmarks.suite_scores import Outcome, suite_score
from jaxcade import envs
from jaxcade.experiments.run.config import RunSettings, requested_settings, stored_settings
from jaxcade.handlers import CompiledLoop, HostLoop, StateFolder
from jaxcade.learners import (
    AsyncTargetLearner,
    DQNLearner,
    DQNSettings,
    NoveltySettings,
    PQNLearner,
    PrioritizedExperienceLearner,
    PrioritizedSettings,
)
from jaxcade.networks.losses.heads import head_for
from tests.every_learner import exhaustive_but
from tests.manual import first_releases_settings
from tests.toys import Catch, catch_score

DATA = Path(__file__).parents[1] / "data"
FAST = DQNSettings.PRESETS["fast"]
SHORT = {"horizon_steps": 4_000, "annealing_steps": 20_000, "epsilon_steps": 4_000, "warmup_steps": 200}
SHORT |= {"epsilon_end": 0.1, "replay_capacity": 10_000}
SHORT |= {"target_period_steps": 100, "update_period_steps": 8, "hidden_units": 64}


@pytest.mark.parametrize("kind", [DQNSettings, PrioritizedSettings, NoveltySettings])
def test_nothing_jumps(kind):
    settings = kind.preset("fast")
    assert settings.values().items() >= FAST.items()
    numbers = [settings.hyperparameters_at(np.int32(step)) for step in range(0, 1_300_001, 10_000)]
    ends = {"n_step": (8, 3, 1), "discount": (0.97, 0.99, 0.002), "rate_share": (1, 0.1, 0.01)}
    for name, (first, last, largest_step) in ends.items():
        course = np.array([each[name] for each in numbers], float)
        assert course[[0, -1]] == pytest.approx([first, last]) and abs(np.diff(course)).max() <= largest_step
    compiled = jax.jit(settings.hyperparameters_at)(150_000)
    assert (compiled["n_step"], compiled["discount"]) == (5, pytest.approx(1 - math.sqrt(0.03 * 0.01)))


def test_what_a_user_gives_holds_from_the_first_step():
    for settings in (
        DQNSettings.preset("fast", n_step=1, discount=0.999),
        DQNSettings.preset("fast").replace(n_step=1, discount=0.999),
    ):
        assert (settings.hyperparameters_at(0)["n_step"], settings.hyperparameters_at(0)["discount"]) == (
            1,
            pytest.approx(0.999),
        )
    for change in {"atoms": 51}, {"quantiles": 8}, {"loss": "squared"}, {"head": "my:Head"}, {"clip_rewards": False}:
        assert DQNSettings.preset("fast", **change).bins == DQNSettings.preset("fast").replace(**change).bins == 0
    assert DQNSettings.preset("rainbow", bins=32).atoms == 0


def test_so_does_a_flag_over_a_runs_config_and_a_discount_that_is_set_by_hand():
    stored = {name: value for name, value in (RunSettings(env="pong").values() | FAST).items() if value is not None}
    changes = requested_settings({"n_step": "1", "loss": "squared"}, stored, "config.toml")[1]
    settings = DQNSettings.preset("fast", **changes)
    assert (settings.bins, settings.hyperparameters_at(0)["n_step"], settings.hyperparameters_at(0)["discount"]) == (
        0,
        1,
        pytest.approx(0.97),
    )
    learner = DQNLearner.for_env(envs.make(Catch), **FAST | SHORT | {"network": "linear"})
    learner.discount = 0.999
    assert learner.algorithm.now(learner.state).discount == pytest.approx(0.999)


def test_a_scripts_state_from_the_first_release_opens_with_the_changelogs_settings(tmp_path):
    """That release built the same three objects, ran 60 steps and saved."""
    env = envs.make("ale-ram:breakout", 2)
    learner = DQNLearner.for_env(env, hidden_units=2, warmup_steps=20, **first_releases_settings("dqn"))
    loop = HostLoop(env, learner)
    with StateFolder(shutil.copytree(DATA / "state-v1-script", tmp_path / "state")) as states:
        assert states.restore(learner=learner, loop=loop)
    assert (learner.settings.bins, learner.exp_handler.max_steps, learner.cnn.updates) == (0, 50_000, 2)
    assert list(loop.run(32))[-1].step == 92 and learner.metrics()["updates"] == 4


def test_a_run_of_the_first_release_keeps_its_own_recipe():
    run, changes = stored_settings(DATA / "run-v1")
    settings = DQNSettings.preset("fast", **changes)  # as for Atari
    assert (settings.bins, settings.weight_decay, settings.hyperparameters_at(0), run.layout) == (0, 0, {}, "version-1")


@pytest.mark.slow
def test_the_whole_recipe_learns_from_pictures():
    game = functools.partial(Catch, zoom=8)
    env = envs.make(game, 8)
    learner = DQNLearner.for_env(env, **FAST | SHORT)
    list(HostLoop(env, learner).run(10_000))
    assert catch_score(learner, game) > 0.7  # random play scores -0.7


@pytest.mark.slow
@pytest.mark.parametrize("loop", exhaustive_but([CompiledLoop], [HostLoop, CompiledLoop]))
@pytest.mark.parametrize(
    ("kind", "parts"),
    [(PrioritizedExperienceLearner, {}), (DQNLearner, {"bins": 0, "quantiles": 8, "target": "munchausen"})],
    ids=["bins", "quantiles"],
)
def test_its_parts_learn_under_each_loop(loop, kind, parts):
    env = envs.make("jax:tests.jax_toys:Catch", 8)
    learner = kind.for_env(env, **FAST | SHORT | {"network": "mlp"} | parts)
    list(loop(env, learner).run(16_000))
    assert catch_score(learner) > 0.5


def test_a_loss_of_ones_own_trains_the_values_of_a_histogram():
    head, outputs = head_for(DQNSettings(bins=16, loss=optax.l2_loss)), np.eye(16, dtype=np.float32)[[15, 0]] * 100
    assert head.loss(outputs, np.array([998, -999]), None) == pytest.approx([2, 0.5], 0.01)


@pytest.mark.parametrize("kind", [DQNLearner, AsyncTargetLearner, PQNLearner])
def test_loaded_weights_say_that_they_keep_their_bins(kind, tmp_path, caplog):
    DQNLearner.for_env(envs.make(Catch), network="linear", bins=16).save(tmp_path / "bins")
    DQNLearner.for_env(envs.make(Catch), load=tmp_path / "bins", bins=16)
    assert not caplog.text
    assert kind.for_env(envs.make(Catch), load=tmp_path / "bins").cnn.settings.bins == 16
    assert caplog.text.count("keep their 16 bins") == 1
    assert ("loss has no effect" in caplog.text) == (kind is not PQNLearner)


def test_a_conflict_of_heads_names_only_those_that_were_given():
    with pytest.raises(ValueError, match=r"^bins and quantiles each decide"):
        DQNSettings(bins=16, quantiles=8, loss=optax.l2_loss)
    with pytest.raises(ValueError, match=r"^atoms and a loss of your own each decide"):
        DQNSettings(atoms=5, loss=optax.l2_loss)


def test_the_suites_measure():
    ends = np.arange(1, 1001) * 1000
    shares = np.repeat([0.1, 0.0, 0.5, 1.0, 0.6, 0.8, 0.8, 0.5, 0.5, 0.5], 100)
    freeway = Outcome.of("freeway", 1_000_000, ends, 30.8 * shares)
    assert (freeway.share, freeway.fall) == pytest.approx((0.5, 0.5))
    late = Outcome.of("freeway", 1_000_000, ends[200:], 30.8 * shares[200:])
    assert (late.means[:3], late.fall) == ([None, None, 15.4], freeway.fall)
    lost = Outcome.of("pong", 1_000_000, ends, np.where(ends < 500_000, -15, -21))
    assert (lost.share, lost.fall, suite_score([freeway, lost])) == pytest.approx((0.05, 0, math.sqrt(0.025)))
