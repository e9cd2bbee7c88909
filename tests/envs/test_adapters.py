import jax
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from jaxcade import envs
from jaxcade.envs import functional
from jaxcade.envs.functional import GymnasiumEnv, GymnasiumVectorEnv, Gymnax, VmapParameters
from tests.jax_toys import Catch, Counter, CueRecall


@pytest.fixture
def gymnax():
    return pytest.importorskip("gymnax", reason="needs the gymnax extra")


def test_minatar_plays_as_in_gymnax(gymnax):
    ours, (theirs, params) = functional.make("gymnax:breakout-minatar"), gymnax.make("Breakout-MinAtar")
    (state, info), step, their_step = ours.init(jax.random.key(0)), jax.jit(ours.step), jax.jit(theirs.step_env)
    game = state[0]
    while not info.terminated:
        action = np.random.randint(3)
        state, info = step(state, action)
        obs, game, reward, terminated, _ = their_step(jax.random.key(0), game, action, params)
        assert (info.obs == obs).all() and (info.reward, info.terminated) == (reward, terminated)
    assert ours.observation_space.contains(np.asarray(info.obs))


def test_gymnax_parameters_can_differ_and_its_time_limit_is_a_truncation(gymnax):
    game, params = gymnax.make("CartPole-v1")
    batch = jax.vmap(lambda limit: Gymnax(game, params.replace(max_steps_in_episode=limit)))(np.array([2, 3]))
    env = envs.make(VmapParameters(batch, 2))
    env.reset()
    steps = [env.step([0, 1]) for _ in range(3)]
    assert [step.truncated.tolist() for step in steps] == [[0, 0], [1, 0], [0, 1]]
    assert not any(step.terminated.any() for step in steps)


def test_a_misspelled_gymnax_game_is_named(gymnax):
    with pytest.raises(ValueError, match="mean Breakout-MinAtar"):
        envs.make("gymnax:Brekout-MinAtar")


def test_an_envelope_environment_keeps_what_outlives_an_episode():
    envelope = pytest.importorskip("envelope", reason="jax-envelope needs Python 3.12")

    class Laps(envelope.Environment):
        observation_space = envelope.Continuous.from_shape(0.0, 100.0, (2,))
        action_space = envelope.Discrete(n=2)

        def init(self, key):
            return self.show(jax.numpy.zeros(2))

        def reset(self, state, key):
            return self.show(jax.numpy.array([state[0] + 1, 0]))

        def step(self, state, action):
            return self.show(state.at[1].add(1))

        def show(self, state):
            return state, envelope.InfoContainer(obs=state, reward=1.0, terminated=False)

    game = envelope.TruncationWrapper(env=Laps(), max_steps=2)
    env = envs.make(game, 2)
    env.reset()
    step = [env.step([0, 1]) for _ in range(4)][-1]
    assert step.truncated.all() and step.observation[0].tolist() == [2, 0] and step.successor[0].tolist() == [1, 2]
    with pytest.raises(ValueError, match="restarts by itself"):
        envs.make(envelope.AutoResetWrapper(env=game))


@pytest.mark.parametrize("game", [Catch(), CueRecall(), Counter()])
def test_gymnasiums_checker_passes(game):
    check_env(GymnasiumEnv(game), skip_render_check=True)


def test_the_vector_environment_keeps_gymnasiums_contract():
    vector = GymnasiumVectorEnv(CueRecall(), 3)
    obs, _ = vector.reset(seed=5)
    assert obs in vector.observation_space and obs["cue"].tolist() == vector.reset(seed=5)[0]["cue"].tolist()
    for _ in range(6):
        new, reward, terminated, truncated, info = vector.step(obs["cue"])
    assert new in vector.observation_space and reward.all() and terminated.all() and not truncated.any()
    assert info["_final_obs"].all() and all(last in vector.single_observation_space for last in info["final_obs"])

    env = envs.make(GymnasiumVectorEnv(Counter(2), 3))  # and back again, as any vector environment
    env.reset()
    step = [env.step(np.zeros(3, int)) for _ in range(2)][-1]
    assert step.observation[0, 1:3].tolist() == [2, 1] and step.successor[0, 1:3].tolist() == [1, 3]
