"""The 2019 classes and tricks, on the JAX arena."""

import sys

import numpy as np
import pytest
from gymnasium import spaces

from jaxcade.envs import ArenaProtocol, animalai
from jaxcade.envs.animalai import (
    ActionFlattener,
    AnimalAIEnv,
    AnimalAIWrapper,
    HalfTurn,
    RewardScale,
    StepPenalty,
    UnityEnvironment,
    UnityGymException,
)
from tests.envs.animalai.arenas import FOOD, FORWARD, IDLE, POISON, RIGHT, SIDE, arena, config, item, saved

pytestmark = pytest.mark.slow


def small(*arenas, **options):
    return AnimalAIEnv(None, arenas_configurations=config(*arenas), resolution=SIDE, **options)


def play(env, action):
    """The rewards up to the episode's end, and the last info."""
    rewards = []
    for _ in range(100):
        _, reward, done, info = env.step(action)
        rewards.append(reward)
        if done:
            break
    return rewards, info


def test_every_public_name_exists():
    assert all(getattr(animalai, name) for name in animalai.__all__)


def test_the_flattener_varies_the_last_branch_fastest():
    flattener = ActionFlattener([2, 1, 3])
    assert flattener.action_space == spaces.Discrete(6)
    assert flattener.action_lookup[1] == [0, 0, 1]
    assert flattener.lookup_action(np.array([3])) == [1, 0, 0]
    for wrong in 6, -1, 0.5, [1, 2], np.zeros(2):
        with pytest.raises(KeyError, match="from 0 to 5"):
            flattener.lookup_action(wrong)
    with pytest.raises(ValueError, match="at least 1"):
        ActionFlattener([3, 0])


def test_the_client_gives_a_brain_info_entry_per_agent(monkeypatch):
    monkeypatch.setitem(sys.modules, "mlagents_envs", None)
    env = UnityEnvironment(None, n_arenas=3, resolution=SIDE, arenas_configurations=config(arena(t=2), FOOD))
    with pytest.raises(UnityGymException, match="reset"):
        env.step([0] * 6)
    first = env.reset()["Learner"]
    assert (first.rewards, first.agents, first.text_observations) == ([0, 0, 0], [0, 1, 2], ["", "", ""])
    (images,) = first.visual_observations
    assert (images.shape, images.dtype) == ((3, SIDE, SIDE, 3), np.float32)
    assert 0 <= images.min() < images.max() <= 1

    env.step([0, 0, 1, 0, 2, 0])
    info = env.step({"Learner": np.array([[0, 0], [1, 0], [2, 0]])})["Learner"]
    assert info.local_done == info.max_reached == [True, False, True]
    assert info.rewards == pytest.approx([-1 / 2, -1 / 250, -1 / 2])
    assert np.sign(info.vector_observations[:, 2]).tolist() == [0, 1, -1]
    assert env.step(np.zeros((3, 2)))["Learner"].local_done == [False] * 3


@pytest.mark.parametrize("action", [[1], [0, 3], [0.5, 0], [np.nan, 0], {"Other": [0, 0]}, "up", None])
def test_the_client_refuses_what_is_not_an_action(action):
    env = UnityEnvironment(None, resolution=SIDE)
    env.reset()
    with pytest.raises(UnityGymException, match=r"expected \(move, turn\)"):
        env.step(action)


@pytest.mark.parametrize(
    "options",
    [{"resolution": 3}, {"resolution": 0}, {"n_arenas": 0}, {"worker_id": -1}, {"play": True}, {"timeout": 0}],
)
def test_a_bad_setting_is_named(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        UnityEnvironment(None, **options)


def test_a_path_in_place_of_a_configuration_is_refused():
    with pytest.raises(TypeError, match=r"ArenaConfig\(path\)"):
        AnimalAIEnv(None, arenas_configurations="arena.yaml")


def test_retro_gives_the_floored_grey_of_the_nearest_pixel():
    env = small(FOOD)
    assert (env.action_space, env.observation_space.shape) == (spaces.Discrete(9), (84, 84, 1))
    image, _, _, info = env.step(FORWARD)
    colour = np.rint(255 * info["brain_info"].visual_observations[0][0]).astype(int)
    assert (image.shape, image.dtype) == ((84, 84), np.uint8)
    centres = np.arange(SIDE) * 84 // SIDE + 2
    np.testing.assert_equal(image[np.ix_(centres, centres)], colour.sum(-1) // 3)
    assert env.render() is env.visual_obs is image
    assert env.vector_obs[2] > 0
    assert (info["text_observation"], env.brain_name, env.number_agents, env.resolution) == ("", "Learner", 1, SIDE)
    assert env.get_action_meanings()[4] == "FORWARDRIGHT"


def test_without_retro_grey_is_not_black():
    colour, grey = small(FOOD, retro=False), small(FOOD, retro=False, greyscale=True)
    assert grey.action_space == spaces.MultiDiscrete([3, 3])
    assert [part.shape for part in grey.observation_space] == [(1, SIDE, SIDE, 1), (1, 3)]
    (image, velocity), (shades, _) = colour.step([1, 0])[0], grey.step(np.array([1, 0]))[0]
    assert (image.shape, velocity.shape, shades.dtype) == ((SIDE, SIDE, 3), (3,), np.float32)
    np.testing.assert_allclose(shades, image.mean(-1, keepdims=True))
    assert shades.mean() > 0.2


def test_several_arenas_take_and_give_lists():
    with pytest.raises(UnityGymException, match="retro"):
        small(FOOD, n_arenas=2)
    env = small(arena(t=1), arena(t=2), n_arenas=2, retro=False)
    (images,), rewards, dones, _ = env.step([[0, 0], [0, 0]])
    assert (images.shape, rewards, dones, env.game_over) == ((2, SIDE, SIDE, 3), [-1, -0.5], [True, False], False)
    env.step([[0, 0], [0, 0]])
    assert env.game_over
    for wrong in [[0, 0]], np.zeros((2, 2)):
        with pytest.raises(UnityGymException, match="list of 2"):
            env.step(wrong)


def test_reset_keeps_the_last_configuration_and_sees_changes_to_it():
    env, poison = small(FOOD), config(POISON)
    assert play(env, FORWARD)[0][-1] > 1
    env.reset(poison)
    env.reset()
    rewards, info = play(env, FORWARD)
    assert (rewards[-1] < -1, info["brain_info"].max_reached) == (True, [False])
    poison.arenas[0].t = 3
    env.reset()
    assert len(play(env, IDLE)[0]) == 3


def test_a_seed_repeats_the_random_spawns():
    env = AnimalAIEnv(None, seed=4, resolution=SIDE)
    first, second = env.render(), env.reset()
    assert env.seed(4) == [4]
    assert (env.reset() == first).all()
    assert (first != second).any()


def test_the_wrapper_takes_plain_ints_and_ends_at_its_time_limit(tmp_path):
    env = AnimalAIWrapper(0, None, saved(tmp_path, arena(t=5)), reduced_actions=True)
    assert env.action_space == spaces.Discrete(6)
    assert env.reset() in env.observation_space == spaces.Box(0, 255, (84, 84, 3), np.uint8)
    np.testing.assert_equal(env.action_map(np.int64(5)), {"Learner": [[1.0, 2.0]]})
    with pytest.raises(KeyError):
        env.step(6)
    assert play(env, FORWARD) == (pytest.approx([-0.2] * 5), {})
    env.time_limit = 2
    env.reset()
    assert (len(play(env, np.array([IDLE]))[0]), env.t) == (2, 2)
    env.reset(config(arena(t=0)))
    assert (play(env, IDLE)[0], env.time_limit) == ([0] * 100, 0)


def test_the_wrapper_cuts_a_current_player_at_step_t(executable, worker_id, tmp_path):
    player = executable()
    with AnimalAIWrapper(worker_id, player.path, saved(tmp_path, arena(t=6)), resolution=SIDE) as env:
        for _ in range(2):
            assert env.reset() in env.observation_space
            assert play(env, RIGHT)[0] == pytest.approx([-0.1] * 6, abs=1e-6)
    assert player.noted("seed") == [worker_id]


@pytest.mark.parametrize(("retro", "idle", "forward"), [(True, IDLE, FORWARD), (False, [0, 0], [1, 0])])
def test_a_half_turn_faces_backwards_and_sums_its_rewards(retro, idle, forward):
    env = HalfTurn(small(arena(item("GoodGoal", z=14), t=100), retro=retro))
    assert env.step(idle)[1] == pytest.approx(-0.3)
    assert play(env, forward)[0][-1] > 0.9


def test_a_half_turn_stops_at_an_ending():
    _, reward, done, _ = HalfTurn(small(arena(t=4))).step(IDLE)
    assert (reward, done) == (pytest.approx(-1), True)
    with pytest.raises(ValueError, match="one agent"):
        HalfTurn(small(FOOD, n_arenas=2, retro=False))


def test_no_trick_enters_the_score():
    env = HalfTurn(RewardScale(StepPenalty(small(arena(item("GoodGoal", z=16), t=0))), 10))
    assert env.step(IDLE)[1] == pytest.approx(30 * -0.125)
    rewards, info = play(env, FORWARD)
    assert rewards[-2:] == pytest.approx([-0.125, 10], abs=0.02)
    assert info["score"] == env.score == pytest.approx(1, abs=0.002)
    env.step(RIGHT)
    assert env.score == 0


def test_a_penalty_can_apply_to_every_step_of_several_agents():
    env = StepPenalty(small(arena(t=0), arena(t=4), n_arenas=2, retro=False), 0.5, every_step=True)
    assert (env.step([[0, 0], [0, 0]])[1], env.score) == ([-0.5, -0.75], [0, -0.25])
    env.reset()
    assert env.score == 0
    for trick in StepPenalty, RewardScale:
        with pytest.raises(ValueError, match="not -1"):
            trick(env, -1)


def test_a_reset_notices_an_arena_that_differs_only_in_a_later_key():
    env = UnityEnvironment(resolution=SIDE)
    env.reset(config(FOOD))
    with pytest.raises(ValueError, match="randomSeed must be a whole number"):
        env.reset(config(FOOD.replace("{t:", "{randomSeed: some, t:")))


def test_a_resolution_may_be_a_numpy_integer():
    with UnityEnvironment(resolution=np.int64(SIDE)) as env:
        assert type(env.resolution) is type(ArenaProtocol(np.int64(SIDE)).resolution) is int
