"""No learner cares in which units an environment pays or measures."""

import gymnasium
import jax
import numpy as np
import pytest
from gymnasium import spaces

from jaxcade import Agent, envs
from jaxcade.experiments.algorithms import ALGORITHMS, learner_class
from jaxcade.handlers import AsyncLoop, CompiledLoop, HostLoop, OfflineLoop, PipelinedLoop
from jaxcade.learners import DQNLearner, PPOLearner
from jaxcade.networks.files.loading import open_weights
from jaxcade.networks.units import INPUTS, Sample
from tests.every_learner import MULTI_AGENT, OFFLINE, record
from tests.released.states import DATA
from tests.toys import Scripted

pytestmark = pytest.mark.brief
FACTORS = 1, 1024, 1 / 1024
SMALL = {
    "hidden_units": 8,
    "warmup_steps": 32,
    "batch_size": 16,
    "rollout_steps": 8,
    "epochs": 1,
    "replay_capacity": 500,
    "update_period_steps": 8,
    "epsilon_steps": 64,
    "population": 8,
    "group_size": 4,
    "snapshot_steps": 128,
    "pool_size": 3,
}


class Wager(gymnasium.Env):
    """Pays nothing in a copy's first games, and from then on more and more."""

    observation_space, action_space = spaces.Box(-np.inf, np.inf, (2,)), spaces.Discrete(3)

    def __init__(self, factor=1.0, stretch=1.0):
        self.factor, self.stretch, self.steps = factor, stretch, 0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.shown = self.np_random.random(2, np.float32)
        return self.shown * np.float32([self.stretch, 1]), {}

    def step(self, action):
        self.steps += 1
        reward = self.factor * max(0, self.steps - 16) * (float(self.shown[0]) * (action - 1))
        return self.reset()[0], reward, self.steps % 4 == 0, False, {}


class Steady(gymnasium.Env):
    """Pays 3,000 for each of two steps."""

    observation_space, action_space = spaces.Discrete(3), spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        self.steps = 0
        return 0, {}

    def step(self, action):
        self.steps += 1
        return self.steps, 3_000.0, self.steps == 2, False, {}


def small(algorithm, env):
    kind = learner_class(algorithm)
    return kind.for_env(env, **{name: SMALL[name] for name in SMALL if name in kind.settings_class.declared()})


def trained_weights(algorithm, env, loop=HostLoop, *more):
    learner = small(algorithm, env)
    before = jax.device_get(learner.state.network.variables["params"])
    list(loop(env, learner, *more).run(768))
    after = jax.device_get(learner.cnn.get_variables()["params"])
    assert not all(jax.tree.leaves(jax.tree.map(np.array_equal, before, after)))
    return np.concatenate([each.ravel() for each in jax.tree.leaves(after)])


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_rewards_in_other_units_give_the_same_weights_and_so_the_same_actions(algorithm, tmp_path):
    def weights(factor):
        if algorithm in MULTI_AGENT:
            pytest.importorskip("pgx")
            return trained_weights(algorithm, envs.make("pgx:kuhn_poker", 8, reward_scale=factor))
        env = envs.make(lambda: Wager(factor), 8)
        if algorithm not in OFFLINE:
            return trained_weights(algorithm, env)
        record(tmp_path / str(factor), env, Scripted(choices=[0, 2, 1, 2, 2]), 64)
        return trained_weights(algorithm, env, OfflineLoop, tmp_path / str(factor))

    plain, *others = map(weights, FACTORS)
    for other in others:
        np.testing.assert_allclose(other, plain, atol=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize(("algorithm", "loop"), [("novelty", CompiledLoop), ("prioritized", PipelinedLoop)])
def test_so_they_do_under_the_loops_that_keep_the_replay_on_the_device(algorithm, loop):
    game = "jax:tests.jax_toys:Catch"
    plain, large = (trained_weights(algorithm, envs.make(game, 8, reward_scale=each), loop) for each in FACTORS[:2])
    np.testing.assert_allclose(large, plain, atol=1e-5)


@pytest.mark.slow
def test_the_host_of_asynchronous_workers_follows_what_they_see():
    env = envs.make(Wager, 8)
    learner = small("a3c", env)
    list(AsyncLoop(env, learner, 2).run(2_000))
    variables = jax.device_get(learner.cnn.get_variables())
    assert variables["reward_statistics"]["steps"] == variables["input_statistics"]["steps"] >= 2_000
    assert variables["reward_statistics"]["unit"] > 50  # the host's own warm-up paid nothing


@pytest.mark.parametrize("algorithm", ["dqn", "ppo"])
def test_observations_in_other_units_give_the_same_weights(algorithm):
    plain, tiny = (trained_weights(algorithm, envs.make(lambda x=x: Wager(stretch=x), 8)) for x in (1, 2**-30))
    np.testing.assert_allclose(tiny, plain, atol=1e-5)


def test_the_scaling_follows_observations_out_of_their_first_range_and_no_flag_grows():
    cnn, rng = small("dqn", envs.make(Wager)).cnn, np.random.default_rng(0)
    for size in [1] * 5 + [1_000] * 95:
        vectors = np.float32(np.stack([rng.normal(5 * size, size, 500), rng.random(500) < 0.002], 1))
        cnn.follow(Sample(np.ones((1, 500), bool), [vectors[None]]))
    inputs = cnn.get_variables()[INPUTS]
    assert inputs["mean0"][0] == pytest.approx(5_000, 0.02)
    assert np.asarray(inputs["gain0"]) == pytest.approx([1 / 1_000, 2.5], 0.1)


def test_a_trained_policy_stays_as_it_is_while_the_means_move():
    env = envs.make(Wager, 8)
    learner = small("ppo", env)
    list(HostLoop(env, learner).run(512))
    before, frame = learner.cnn.train_state, np.float32([[[0.2, 0.7]]])
    moved = {INPUTS: before.constants[INPUTS] | {"mean0": before.constants[INPUTS]["mean0"] + 1}}
    after = before.scaled_like(before._replace(constants=before.constants | moved), frame_stack=1)
    old, new = (learner.cnn.module.apply(each.variables, frame)[:2] for each in (before, after))
    np.testing.assert_allclose(np.hstack(list(map(np.ravel, new))), np.hstack(list(map(np.ravel, old))), atol=1e-4)


@pytest.mark.parametrize("kind", [DQNLearner, PPOLearner])
def test_values_are_given_in_the_environments_points(kind, tmp_path):
    env = envs.make(Steady, 8)
    learner = kind.for_env(env, hidden_units=16, warmup_steps=32, batch_size=16, discount=0.5, weight_averaging=0.5)
    list(HostLoop(env, learner).run(4_000))
    learner.save(tmp_path / "weights")
    assert Agent(open_weights(tmp_path / "weights")).values(0).max() == pytest.approx(4_500, 0.1)


def test_weights_from_before_the_units_go_on_in_points_or_start_their_value_afresh():
    env = envs.make("gym:CartPole-v1")
    values = DQNLearner.for_env(env, load=DATA / "run-v2-dqn")
    assert not values.settings.scale_rewards
    policy, stored = PPOLearner.for_env(env, load=DATA / "run-v2-ppo"), open_weights(DATA / "run-v2-ppo")
    new, old = policy.cnn.get_variables()["params"], stored.get_variables()["params"]
    assert policy.settings.scale_rewards and not new["value"]["kernel"].any() and old["value"]["kernel"].any()
    np.testing.assert_array_equal(new["policy"]["kernel"], old["policy"]["kernel"])


@pytest.mark.parametrize("preset", ["legacy", "nature"])
def test_the_papers_presets_and_atari_keep_their_own_rules(preset):
    settings = DQNLearner.settings_class.preset(preset, envs.make(Wager).spec)
    on_atari = DQNLearner.settings_class.preset("fast")
    assert not settings.scale_rewards and settings.input_scaling == "none" and settings.hold_steps == 1
    assert not on_atari.scale_rewards and on_atari.input_scaling == "centred" and on_atari.hold_steps == 1
    assert DQNLearner.settings_class.preset("fast", clip_rewards=False).scale_rewards


def test_loaded_weights_bring_the_statistics_of_normalize_with_them(tmp_path):
    env = envs.make("gym:CartPole-v1", 8, normalize=True)
    list(HostLoop(env, learner := small("ppo", env)).run(64))
    learner.save(tmp_path / "weights")
    again = PPOLearner.for_env(envs.make("gym:CartPole-v1", 8, normalize=True), load=tmp_path / "weights")
    assert again.cnn.environment["normalization"] == learner.cnn.environment["normalization"]
