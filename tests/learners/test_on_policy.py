import jax
import jax.numpy as jnp
import numpy as np
import pytest
from gymnasium.vector import AutoresetMode, SyncVectorEnv

from jaxcade import envs
from jaxcade.handlers import CompiledLoop, GameHandler, HostLoop, evaluate
from jaxcade.handlers.minibatches import Minibatches
from jaxcade.learners import DQNLearner, DQNTester, PolicyTester, PPOLearner, PPOSettings, PQNLearner
from jaxcade.learners.on_policy import LossBatch
from jaxcade.learners.ppo import clipped_loss
from tests import jax_toys, toys

BOTH = pytest.mark.parametrize("kind", [PQNLearner, PPOLearner])
SMALL = {"hidden_units": 32, "warmup_steps": 200, "batch_size": 32}


def train(kind, env, steps, loop=HostLoop, **changes):
    learner = kind.for_env(env, **SMALL | ({"epsilon_steps": steps // 3} if kind is PQNLearner else {}) | changes)
    list(loop(env, learner).run(steps))
    return learner


@pytest.mark.slow
@pytest.mark.parametrize(("kind", "precision"), [(PQNLearner, "float32"), (PPOLearner, "bfloat16")])
def test_it_learns_catch_from_pixels_under_the_host_loop(kind, precision):
    learner = train(kind, envs.make(toys.Catch, 16), 30_000, network="grid", precision=precision)
    assert toys.catch_score(learner) > 0.5  # random play scores -0.7
    assert {each.dtype.name for each in learner.cnn.get_parameters()} == {"float32"}


@pytest.mark.slow
@pytest.mark.parametrize("kind", [PPOLearner, pytest.param(PQNLearner, marks=pytest.mark.exhaustive)])
def test_the_lstm_recalls_a_cue_from_its_weights_file(kind, tmp_path):
    env = envs.make(jax_toys.CueRecall(), 16)
    train(kind, env, 60_000, CompiledLoop, torso="plain-lstm", annealing_steps=60_000).save(tmp_path / "weights")
    assert evaluate(env, PolicyTester(1, 4, tmp_path / "weights"), 96).mean > 0.9  # chance is 0.25
    with pytest.raises(ValueError, match="PolicyTester"):
        DQNTester(1, 4, tmp_path / "weights")


@pytest.mark.slow
@pytest.mark.parametrize(("kind", "value"), [(PQNLearner, 10), (PPOLearner, 10), (jax_toys.Pessimist, -10)])
def test_a_time_limit_bootstraps_and_filler_steps_do_not_count(kind, value):
    env = envs.make(SyncVectorEnv([toys.Endless] * 4, autoreset_mode=AutoresetMode.NEXT_STEP))
    learner = train(kind, env, 8_000, discount=0.9, learning_rate=0.01, rollout_steps=8, input_scaling="none")
    values = learner.cnn.module.apply(learner.cnn.get_variables(), np.ones((1, 1, 3)))[1]
    assert values[0] == pytest.approx(value, abs=0.5)


def test_the_clipped_loss_stops_rewarding_a_change_but_never_stops_punishing_one():
    played, now = np.log([[0.5, 0.5]] * 4), np.log([[0.75, 0.25]] * 4)
    rows = LossBatch(np.array([0, 0, 1, 1]), played, np.zeros(4), np.array([2.0, -2, 2, -2]), None)
    each = [clipped_loss(now, np.zeros(4), rows._replace(weight=one), PPOSettings(batch_size=1)) for one in jnp.eye(4)]
    np.testing.assert_allclose([metrics["policy_loss"] for _, metrics in each], [-2.4, 3, -1, 1.6], rtol=1e-6)


@pytest.mark.parametrize("in_sequences", [False, True])
@pytest.mark.parametrize(
    ("ticks", "lanes", "size"), [(12, 6, 24), (31, 16, 64), (7, 3, 1), (7, 3, 5), (5, 1, 3), (3, 2, 99)]
)
@pytest.mark.brief
def test_a_pass_takes_each_step_once_in_batches_of_just_the_size_asked_for(ticks, lanes, size, in_sequences):
    batches, steps = Minibatches(ticks, lanes, size, in_sequences), np.arange(ticks * lanes).reshape(ticks, lanes)
    take = jax.vmap(lambda drawn: batches.take(jnp.asarray(steps), drawn))
    taken, counts = jax.device_get(jax.jit(lambda key: take(batches.draw(key)))(jax.random.key(0)))
    counts = counts if in_sequences else np.ones(taken.shape, bool)
    assert counts.sum((1, 2)).tolist() == [min(size, steps.size)] * -(-steps.size // size)
    assert set(taken[counts].tolist()) == set(range(steps.size))
    assert not in_sequences or (np.diff(taken, axis=1) == lanes).all()


@pytest.mark.slow
def test_it_learns_from_batches_of_one_step():
    learner = train(PPOLearner, envs.make(jax_toys.Catch(), 16), 40_000, CompiledLoop, batch_size=1, learning_rate=2e-4)
    assert learner.cnn.updates > 70_000 and toys.catch_score(learner) > 0.3  # random play scores -0.7


def test_a_batch_that_no_rollout_can_fill_is_named(caplog):
    assert PPOLearner.for_env(envs.make(toys.Counter)).settings.batch_size == 32  # a preset's is made to fit
    assert not caplog.text
    PPOLearner.for_env(envs.make(toys.Counter), batch_size=33)
    assert "a rollout has only 32 steps" in caplog.text


def test_the_legacy_host_says_which_loop_a_modern_learner_needs():
    env = envs.make(toys.Counter)
    with pytest.raises(TypeError, match="PPOLearner has no legacy callbacks; give it to `HostLoop`"):
        GameHandler(env, False, 1, PPOLearner.for_env(env))


@pytest.mark.parametrize("bins", [0, 16])
def test_pqn_and_dqn_share_weights_without_an_lstm(tmp_path, bins):
    env = envs.make(toys.Catch)
    pqn = PQNLearner.for_env(env, hidden_units=8, bins=bins)
    pqn.save(tmp_path / "pqn")
    (dqn := DQNLearner.for_env(env, load=tmp_path / "pqn")).save(tmp_path / "dqn")
    again = PQNLearner.for_env(env, load=tmp_path / "dqn")
    jax.tree.map(np.testing.assert_array_equal, again.cnn.get_variables(), pqn.cnn.get_variables())
    assert (again.settings.hidden_units, again.settings.bins) == (8, bins)
    stacks = np.random.default_rng(0).integers(
        256, size=(2, dqn.cnn.frame_stack, *env.spec.observation.shape), dtype=np.uint8
    )
    values = again.cnn.module.apply(again.cnn.get_variables(), stacks)[0]
    np.testing.assert_allclose(values, dqn.cnn.get_output(stacks), atol=1e-4)


@pytest.mark.parametrize(("name", "value"), [("atoms", 11), ("quantiles", 4), ("noisy", True)])
def test_pqn_names_the_part_of_dqns_weights_that_it_lacks(tmp_path, name, value):
    DQNLearner.for_env(envs.make(toys.Catch), network="linear", **{name: value}).save(tmp_path / "dqn")
    with pytest.raises(ValueError, match=f"trained with --{name}, and only DQN"):
        PQNLearner.for_env(envs.make(toys.Catch), load=tmp_path / "dqn")
