import json

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from gymnasium import spaces
from hypothesis import given
from hypothesis import strategies as st

import jaxcade
from jaxcade import envs
from jaxcade.envs.functional import Info, JaxEnv
from jaxcade.envs.functional.levels import Advantages, LevelReplay, with_values
from jaxcade.handlers import CompiledLoop, HostLoop, evaluate
from jaxcade.learners import DQNLearner, EvolutionLearner, PolicyTester, PPOLearner

pytestmark = [pytest.mark.slow, pytest.mark.brief]


class Lottery(JaxEnv):
    """Games of two steps. A level in five is failed and pays 5 or -5, which nothing foretells. The others pay 0."""

    observation_space = spaces.Box(0, 2, ())
    action_space = spaces.Discrete(2)

    def init(self, key):
        return (jax.random.uniform(key), jnp.float32(0)), Info.of(jnp.float32(0), numbers={"is_success": False})

    def step(self, state, action):
        (draw, time), is_hard = state, state[0] < 0.2
        reward = time * is_hard * jnp.where(draw < 0.1, 5, -5)
        return (draw, time + 1), Info.of(time + 1, reward, time == 1, numbers={"is_success": ~is_hard})


@given(st.lists(st.floats(-9, 9), min_size=1, max_size=20), st.floats(0, 1))
def test_the_running_sums_give_the_squares_of_the_generalised_advantages(errors, decay):
    sums = Advantages()
    for error in errors:
        sums = sums.add(error, decay)
    advantages = [sum(error * decay**k for k, error in enumerate(errors[t:])) for t in range(len(errors))]
    assert sums.squares == pytest.approx(np.square(advantages).sum(), abs=1e-6)


def test_a_levels_error_is_that_of_the_values_which_it_was_played_by():
    env = LevelReplay(Lottery(), "errors")
    state = env.init(np.zeros(2, np.uint32))[0].replace(inner=(0.05, 0.0))
    for value in 1.0, 2.0:
        state, _ = env.step(with_values(state, jnp.float32(value), 0.5), 0)
    errors = 0 + 0.5 * 2 - 1, 5 - 2
    advantages = errors[0] + 0.5 * 0.95 * errors[1], errors[1]
    assert state.own.ranking.sizes[0] == pytest.approx(np.sqrt(np.mean(np.square(advantages))))


@pytest.mark.parametrize(
    ("ranking", "learner", "loop"),
    [("errors", PPOLearner, CompiledLoop), ("errors", DQNLearner, HostLoop), ("outcomes", PPOLearner, CompiledLoop)],
)
def test_it_returns_to_the_levels_that_are_not_mastered_and_still_finds_new_ones(ranking, learner, loop):
    env = envs.make(Lottery(), 4, level_replay=ranking)
    loop = loop(env, learner.for_env(env, network="linear", warmup_steps=5_000))
    scores = [game.score for progress in loop.run(3_000) for game in progress.episodes]
    assert 0.38 < np.mean(np.array(scores[500:]) != 0) < 0.65
    assert [info["is_success"] for info in loop.recent_infos] == [score == 0 for score in scores[-20:]]


class Coin(Lottery):
    """A level in five is passed by one action in two, two are always passed, and two never."""

    def step(self, state, action):
        passes = jnp.where(state[0] < 0.2, action == 1, state[0] < 0.6)
        return state, Info.of(state[1], state[0] < 0.2, True, numbers={"is_success": passes})


def test_learnability_returns_to_the_levels_that_are_passed_half_of_the_time():
    env = envs.make(Coin(), 16, level_replay="learnability")
    env.reset()
    assert np.mean([env.step(np.random.randint(2, size=16)).reward for _ in range(900)][600:]) > 0.4


@pytest.mark.parametrize("loop", [CompiledLoop, HostLoop])
def test_with_replayed_only_a_learner_gets_nothing_of_a_new_level(loop):
    env = envs.make(Lottery(), 4, level_replay="outcomes", replayed_only=True)
    learner = PPOLearner.for_env(env, network="linear", warmup_steps=5_000)
    assert [*loop(env, learner).run(2_048)][-1].step == 2_048
    assert 0.2 < learner.state.steps / 2_048 < 0.5


def test_a_learner_with_no_values_is_refused_errors_and_a_run_gives_it_learnability(tmp_path):
    env = envs.make(Lottery(), 4, level_replay="errors")
    with pytest.raises(ValueError, match="rank by outcomes"):
        HostLoop(env, EvolutionLearner.for_env(env))
    jaxcade.train(
        "a3c", f"jax:{__name__}:Lottery", level_replay=True, steps=200, workers=1, warmup_steps=8, out=tmp_path
    )
    assert 'level_ranking = "learnability"' in (tmp_path / "config.toml").read_text()
    assert 0 < json.loads((tmp_path / "metrics.jsonl").read_text().splitlines()[-1])["info/is_success"] <= 1


def test_the_numbers_of_a_jax_environment_reach_an_evaluation():
    env = envs.make(Lottery(), 16)
    result = evaluate(env, PolicyTester(1, 2, PPOLearner.for_env(env, network="linear").cnn), 16)
    assert [info["is_success"] for info in result.infos] == [score == 0 for score in result.scores]
    assert 0 < result.info_means["is_success"] < 1
