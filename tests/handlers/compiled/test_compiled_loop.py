import jax
import numpy as np
import pytest

from jaxcade import envs
from jaxcade.handlers import CompiledLoop, HostLoop, evaluate
from jaxcade.learners import (
    AsyncA3CLearner,
    AsyncTargetLearner,
    DQNLearner,
    DQNTester,
    EvolutionLearner,
    NoveltyLearner,
    PolicyTester,
    PPOLearner,
    PQNLearner,
    PrioritizedExperienceLearner,
)
from tests.jax_toys import Counter, Endless, HostBound
from tests.toys import Chatty, Soloist, catch_score

pytestmark = pytest.mark.slow

CATCH = "jax:tests.jax_toys:Catch"
SMALL = {"hidden_units": 32, "warmup_steps": 200}


class Diligent(DQNLearner):
    def train_batch(self):
        return super().train_batch()


def train(kind, loop, steps, *arguments, game=CATCH, num_envs=8, **changes):
    env = envs.make(game, num_envs)
    learner = kind.for_env(env, **SMALL | changes)
    return learner, [episode for progress in loop(env, learner, *arguments).run(steps) for episode in progress.episodes]


@pytest.mark.parametrize(
    ("kind", "steps", "changes"),
    [
        (PQNLearner, 30_000, {"epsilon_steps": 10_000, "batch_size": 32}),
        (PPOLearner, 30_000, {"batch_size": 32}),
        (DQNLearner, 12_000, {"epsilon_steps": 4_000}),
        (PrioritizedExperienceLearner, 12_000, {"epsilon_steps": 4_000, "network": "mlp", "hidden_units": 64}),
        (NoveltyLearner, 12_000, {"network": "mlp", "hidden_units": 64}),
        (AsyncA3CLearner, 60_000, {"network": "mlp", "hidden_units": 64}),
        (AsyncTargetLearner, 60_000, {"network": "mlp", "hidden_units": 64}),
        (EvolutionLearner, 600_000, {"network": "linear", "population": 256, "num_envs": 256}),
    ],
)
def test_it_learns_catch_from_pixels(kind, steps, changes):
    assert catch_score(train(kind, CompiledLoop, steps, **changes)[0]) > 0.5  # random play scores -0.7


@pytest.mark.parametrize("kind", [PQNLearner, PPOLearner, DQNLearner, EvolutionLearner, AsyncTargetLearner])
@pytest.mark.brief
def test_the_chunk_size_changes_nothing(kind):
    (one, games), (other, same_games) = (train(kind, CompiledLoop, 2048, size, network="mlp") for size in (300, 8192))
    assert games == same_games and one.metrics() == other.metrics() and one.metrics()["updates"]
    jax.tree.map(np.testing.assert_array_equal, one.cnn.get_variables(), other.cnn.get_variables())


@pytest.mark.parametrize("kind", [PQNLearner, PPOLearner])
@pytest.mark.brief
def test_both_loops_play_and_learn_alike(kind):
    (host, games), (compiled, same_games) = (
        train(kind, each, 2048, network="mlp") for each in (HostLoop, CompiledLoop)
    )
    assert games == same_games and host.metrics() == pytest.approx(compiled.metrics(), rel=1e-3)


@pytest.mark.brief
def test_dqn_keeps_the_host_loops_schedules_through_its_phases():
    phases = {"n_step": "from:0=2,400=3", "shift_pixels": "from:0=0,400=1,800=0", "action_gap": 0.1}
    changes = phases | {"network": "linear", "atoms": 5, "noisy": True}
    compiled, host = (
        train(DQNLearner, CompiledLoop, 1200, **changes)[0],
        train(DQNLearner, HostLoop, 1208, **changes)[0],
    )
    for name in "updates", "target_copies", "epsilon":  # the host loop learns one step behind
        assert compiled.metrics()[name] == pytest.approx(host.metrics()[name])
    assert len(compiled.costList) == 100


def test_a_truncation_bootstraps_from_the_replay_on_the_device():
    learner, _ = train(DQNLearner, CompiledLoop, 30_000, game=Endless(), discount=0.9, input_scaling="none")
    assert learner.cnn.get_output(np.ones((1, 1, 3))) == pytest.approx(10, abs=0.5)


def test_episodes_are_whole_games_with_the_step_at_which_they_ended():
    _, games = train(EvolutionLearner, CompiledLoop, 20, game=Counter(), num_envs=2)
    assert games == [(8, 10, 4)] * 2 + [(16, 10, 4)] * 2


@pytest.mark.parametrize("kind", [PPOLearner, DQNLearner, EvolutionLearner])
@pytest.mark.brief
def test_a_reward_of_nan_stops_it_and_keeps_sound_weights(kind):
    env = envs.make(Endless(np.nan), 8)
    learner = kind.for_env(env, **SMALL)
    with pytest.raises(FloatingPointError, match="NaN"):
        list(CompiledLoop(env, learner).run(2000))
    assert all(np.isfinite(each).all() for each in learner.cnn.get_parameters())


@pytest.mark.parametrize(
    ("kind", "loop", "tester"), [(PPOLearner, CompiledLoop, PolicyTester), (DQNLearner, HostLoop, DQNTester)]
)
@pytest.mark.brief
def test_normalisation_is_saved_with_the_weights_and_frozen_in_evaluation(kind, loop, tester, tmp_path):
    env = envs.make(Counter(), 8, normalize=True)
    learner = kind.for_env(env, **SMALL)
    list(loop(env, learner).run(512))
    learner.save(tmp_path / "weights")
    player, fresh, seen = tester(1, 3, tmp_path / "weights"), envs.make(Counter(), 8, seed=1, normalize=True), []
    saved, own, act = player.cnn.environment["normalization"], fresh.spec.normalization, player.act
    assert saved == env.spec.normalization and saved["count"] > 512

    player.act = lambda memory, observation, first: seen.append(observation[0, 2]) or act(memory, observation, first)
    evaluate(fresh, player, 8)
    np.testing.assert_allclose(seen, (np.arange(1, 5) - saved["mean"][2]) / saved["variance"][2] ** 0.5, rtol=1e-5)
    assert fresh.spec.normalization == own and player.cnn.environment["normalization"] == saved
    with pytest.raises(ValueError, match="normalize=True"):
        evaluate(envs.make(Counter(), 8), player)


@pytest.mark.parametrize(
    ("kind", "game", "message"),
    [
        (PQNLearner, "gym:CartPole-v1", "needs a JAX environment"),
        (Diligent, CATCH, "Diligent overrides train_batch"),
        (Soloist, CATCH, "Soloist overrides run_episode"),
        (Chatty, CATCH, "overrides game_over"),
        (HostBound, CATCH, "jax.numpy"),
    ],
)
def test_what_it_would_bypass_is_refused_by_name(kind, game, message):
    with pytest.raises(ValueError, match=message):
        train(kind, CompiledLoop, 1, game=game)
