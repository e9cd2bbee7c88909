"""Exploration that is held for a while."""

import jax
import numpy as np
import pytest

from jaxcade import envs
from jaxcade.experiments.algorithms import learner_class
from jaxcade.handlers import HostLoop
from jaxcade.handlers.holds import blank_holds, hold, shares_of
from jaxcade.networks.keys import following, key_of

pytestmark = pytest.mark.brief


def held_keys(steps, rows, longest, step=hold, first=False):
    holds, key, keys = blank_holds(rows), key_of(0), []
    for _ in range(steps):
        holds, own = step(holds, np.full(rows, first), key, longest)
        key = following(key)
        keys.append(np.asarray(own[:, :2]))
    return np.array(keys)


def test_one_hold_in_k_lasts_k_steps_or_more():
    words = held_keys(4_000, 16, longest=32)[..., 0]
    lengths = np.concatenate([np.diff(np.flatnonzero(np.diff(row))) for row in words.T])
    assert lengths.max() == 32
    assert [(lengths >= k).mean() for k in (2, 4, 16)] == pytest.approx([1 / 2, 1 / 4, 1 / 16], 0.1)


def test_each_step_is_still_drawn_evenly_and_apart_from_the_other_games():
    shares = shares_of(held_keys(4_000, 16, longest=8))
    assert np.histogram(shares, 5, (0, 1))[0] / shares.size == pytest.approx([0.2] * 5, abs=0.01)
    assert np.abs(np.corrcoef(shares.reshape(len(shares), -1).T) - np.eye(32)).max() < 0.15


def test_a_new_game_ends_a_hold():
    assert np.diff(held_keys(50, 4, longest=32, first=True), axis=0).all()


def test_compiled_code_holds_as_the_host_does():
    np.testing.assert_array_equal(held_keys(40, 4, 32, jax.jit(hold)), held_keys(40, 4, 32))


@pytest.mark.parametrize(
    ("algorithm", "game"),
    [("dqn", "gymnax:MountainCar-v0"), ("ppo", "gymnax:MountainCar-v0"), ("sac", "gymnax:MountainCarContinuous-v0")],
)
def test_an_untrained_learner_finds_the_hilltop_only_with_its_holds(algorithm, game):
    def successes(**changes):
        env = envs.make(game, 400)
        learner = learner_class(algorithm).for_env(env, hidden_units=4, warmup_steps=90_000, **changes)
        return sum(len(progress.episodes) for progress in HostLoop(env, learner).run(400 * 199))

    pytest.importorskip("gymnax")
    lasting = {} if algorithm == "dqn" else {"hold_fading_steps": 0}
    assert successes(**lasting) >= 4 and not successes(hold_steps=1)


def test_an_exploration_of_ones_own_can_take_over_during_a_run():
    env = envs.make("gym:CartPole-v1", 2)
    learner = learner_class("dqn").for_env(env, hidden_units=4)
    list((loop := HostLoop(env, learner)).run(20))
    learner.settings = learner.settings.replace(exploration=always_the_second)
    list(loop.run(40))
    assert learner.settings.hold_steps == 1 and set(learner.exp_handler.actions[24:50]) == {1}


def always_the_second(values, step, key):
    return jax.random.randint(key, (len(values),), 1, 2)


@pytest.mark.parametrize("algorithm", ["a3c", "ppo"])
def test_a_policys_holds_fade_out(algorithm):
    env = envs.make("gym:Pendulum-v1", 16)
    small = {"hidden_units": 4, "warmup_steps": 16, "rollout_steps": 4, "hold_fading_steps": 1_000}
    learner = learner_class(algorithm).for_env(env, **small)
    left = [learner.get_state()["holds"][:, 2].max() for _ in HostLoop(env, learner).run(1_600)]
    assert max(left[:20]) > 10 and not any(left[-10:])
