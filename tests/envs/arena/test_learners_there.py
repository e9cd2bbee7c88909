"""The arena under the loops. One small game serves all tests, as each new one is compiled anew."""

import functools

import jax
import numpy as np
import pytest

from jaxcade import envs
from jaxcade.envs.animalai.actions import HALF_TURN_STEPS
from jaxcade.envs.arena import Arena
from jaxcade.experiments.algorithms import learner_class
from jaxcade.handlers import HostLoop, evaluate
from jaxcade.learners import DQNLearner, DQNTester
from tests.arenas import FORWARD, IDLE, item, plan
from tests.every_learner import OFFLINE, ONLINE, agreement_with_a_habit, exhaustive_but

pytestmark = pytest.mark.slow

PROTOCOL = envs.ArenaProtocol(resolution=16, action_repeat=3, half_turn=True)
PLANS = [
    plan(item("GoodGoal", (20 + side * 4, 0, 11), (3, 3, 3)), item("BadGoal", (20 - side * 4, 0, 11), (3, 3, 3)), t=45)
    for side in (-1, 1)
]


@functools.cache
def shared_game():
    return envs.make(Arena.of(PLANS, PROTOCOL), 8)


@pytest.fixture
def env():
    game = shared_game()
    game.set_state({"games": None, "starts": 0, "sprites": ""})
    return game


def test_copies_play_different_arenas_and_each_restarts_by_itself(env):
    first = env.reset()
    assert len(np.unique(first["camera"], axis=0)) == 2 and first["camera"].shape == (8, 16, 16, 3)
    actions = np.array([IDLE] + [FORWARD] * 7)
    turned, last = env.step(actions), env.step(actions)
    assert turned.reward * 45 == pytest.approx([-HALF_TURN_STEPS] + [-3] * 7, abs=1e-3)
    assert last.truncated.tolist() == [True] + [False] * 7 and last.reward[0] == pytest.approx(-15 / 45)
    assert (last.observation["camera"][0] == first["camera"]).all((1, 2, 3)).any()
    assert (last.observation["camera"] != last.successor["camera"]).any((1, 2, 3)).tolist() == last.ended.tolist()
    assert last.observation["velocity"][1] == pytest.approx([0, 0, 11.8], abs=0.1)


def test_another_arena_needs_no_compilation():
    traces = []

    @jax.jit
    def count(arena):
        traces.append(arena)
        return arena.layouts.count

    assert [count(Arena.of([plan(*[item("Wall")] * walls)]))[0] for walls in (0, 15)] == [1, 16] and len(traces) == 1


@pytest.mark.parametrize("algorithm", exhaustive_but(["dqn", "ppo", "a3c", "evolve"], ONLINE))
def test_every_learner_trains_from_colour_and_velocity(env, algorithm):
    changes = {"population": 8} if algorithm == "evolve" else {}
    learner = learner_class(algorithm).for_env(env, warmup_steps=64, network="linear", **changes)
    assert any(learner.metrics()["updates"] > 1 for _ in HostLoop(env, learner).run(10_000))
    assert learner.cnn.inpShape == {"camera": (None, 1, 16, 16, 3), "velocity": (None, 1, 3)}


@pytest.mark.parametrize("algorithm", OFFLINE)
def test_an_offline_learner_takes_up_a_recorded_habit(env, algorithm, tmp_path):
    assert agreement_with_a_habit(algorithm, env, tmp_path) > 0.9


def test_dqn_learns_to_go_for_the_green_goal(env):
    learner = DQNLearner.for_env(env, network="mlp", warmup_steps=500, epsilon_steps=3_000)
    for _ in HostLoop(env, learner).run(8_000):
        pass
    learned, random = (evaluate(env, DQNTester(1, 9, learner.cnn, chance, seed=0), 40).mean for chance in (0, 1))
    assert learned > 2 and random < 0


@pytest.mark.parametrize("options", [{"player": "player"}, {"protocol": envs.ArenaProtocol(resolution=32)}])
def test_an_arena_object_refuses_what_it_cannot_take(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        envs.make(Arena.of(PLANS, PROTOCOL), **options)
