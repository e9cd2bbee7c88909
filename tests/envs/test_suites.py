"""One contract, on each suite's real package. `make test-suites` installs them."""

import importlib.util
import sys

import jax
import numpy as np
import pytest

from jaxcade import envs
from jaxcade.envs.functional import levels
from jaxcade.envs.spec import Seats
from jaxcade.handlers import CompiledLoop
from jaxcade.learners import PPOLearner
from jaxcade.masks import mask_of, without_mask
from tests.every_learner import exhaustive_but

pytestmark = [pytest.mark.brief, pytest.mark.filterwarnings("ignore")]
LIMIT = 3
SUITES = {
    "brax": ("brax:reacher", {"episode_length": LIMIT, "backend": "spring"}),
    "mujoco_playground": ("playground:CartpoleBalance", {"episode_length": LIMIT}),
    "jumanji": ("jumanji:Snake-v1", {"time_limit": LIMIT}),
    "xminigrid": ("xminigrid:MiniGrid-EmptyRandom-16x16", {"max_steps": LIMIT}),
    "craftax": ("craftax:Craftax-Classic-Symbolic-v1", {"max_timesteps": LIMIT}),
    "jaxued": ("jaxued:Maze", {"max_steps_in_episode": LIMIT}),
    "navix": ("navix:DoorKey-Random-8x8-v0", {"max_steps": LIMIT, "observation": "symbolic"}),
    "kinetix": ("kinetix:s/random", {"max_timesteps": LIMIT}),
    "mapox": ("mapox:find_return", {"length": LIMIT}),
    "minigrid": ("gym:MiniGrid-DoorKey-8x8-v0", {"max_steps": LIMIT}),
    "mujoco": ("gym:HalfCheetah-v5", {"max_episode_steps": LIMIT}),
}


def make(package, name=None, arguments=None, seed=0):
    if not importlib.util.find_spec(package):
        pytest.skip(f"needs {package}")
    usual_name, usual_arguments = SUITES[package]
    return envs.make(name or usual_name, 4, seed=seed, env_args=arguments or usual_arguments, masks=True)


def play(env, steps):
    observation = env.reset()
    for _ in range(steps):
        masks = mask_of(observation)
        step = env.step(np.stack([env.spec.blank_action()] * 4) if masks is None else masks.argmax(1))
        observation = step.observation
        yield step


def flat(observation):
    return np.concatenate([np.ravel(part) for part in jax.tree.leaves(without_mask(observation))])


@pytest.mark.parametrize("package", exhaustive_but(SUITES.keys() - {"kinetix"}, SUITES))  # a minute of compiling
def test_a_time_limit_is_a_cut_with_its_true_last_observation_and_then_a_new_game(package):
    env = make(package)
    steps = list(play(env, 2 * LIMIT))
    assert [step.truncated.all() for step in steps] == [False, False, True] * 2
    assert not any(step.terminated.any() for step in steps)
    assert [np.array_equal(flat(step.observation), flat(step.successor)) for step in steps] == [True, True, False] * 2
    assert not np.array_equal(flat(steps[LIMIT - 1].observation), flat(steps[-1].observation))
    assert np.array_equal(flat(next(play(make(package), 1)).observation), flat(steps[0].observation))
    assert not np.array_equal(flat(next(play(make(package, seed=1), 1)).observation), flat(steps[0].observation))


@pytest.mark.parametrize("package", list(SUITES)[:7])
def test_it_trains_under_the_compiled_loop(package):
    env = make(package)
    learner = PPOLearner.for_env(env, network="linear", input_scaling="none", rollout_steps=LIMIT, epochs=1)
    games = [game for progress in CompiledLoop(env, learner).run(4 * LIMIT) for game in progress.episodes]
    assert [game.length for game in games] == [LIMIT] * 4
    assert np.isfinite(learner.metrics()["loss"])


@pytest.mark.parametrize(
    ("package", "name", "arguments", "actions"),
    [
        ("brax", "brax:inverted_pendulum", {"backend": "spring"}, lambda: np.ones((4, 1))),
        ("jumanji", None, {"time_limit": 99}, lambda: [0] * 4),
        ("navix", "navix:Empty-5x5-v0", {"max_steps": 999}, lambda: np.random.randint(3, size=4)),
        ("kinetix", "kinetix:s/h0_weak_thrust", {"max_timesteps": 99}, lambda: [163] * 4),
        ("jaxued", "jaxued:TrivialMaze", {"walls": 0}, lambda: np.random.randint(3, size=4)),
    ],
)
def test_a_true_ending_is_terminal(package, name, arguments, actions):
    env = make(package, name, arguments)
    env.reset()
    last = next(step for step in (env.step(actions()) for _ in range(200)) if step.ended.any())
    assert last.terminated.any()
    assert not last.truncated.any()


def test_xland_needs_a_goal_and_then_pays_for_it():
    name = "xminigrid:XLand-MiniGrid-R1-9x9"
    with pytest.raises(ValueError, match="has no goal") as refusal:
        make("xminigrid", name)
    env = make("xminigrid", name, [str(refusal.value).split('"')[1]])
    env.reset()
    assert any(env.step(np.random.randint(3, size=4)).reward.any() for _ in range(500))


def test_mapox_has_teams_categories_and_lives():
    env = make("mapox", "mapox:prey", {"initial_fullness": 2})
    assert env.spec.seats == Seats(5, is_cooperative=False) and (env.reset()["seen"].sum(-1) == 4).all()
    steps = [env.step(np.zeros(20)) for _ in range(2)]
    assert steps[1].life_lost.mean() > 0.5 and not steps[1].ended.any()


def test_levels_are_replayed_as_jaxueds_sampler_would():
    sampler = pytest.importorskip("jaxued.level_sampler").LevelSampler(
        32, staleness_coeff=0.3, prioritization_params={"temperature": 1.0}
    )
    for size in 2, 20, 32:
        scores, ages = np.random.randint(9, size=32).astype("f"), np.random.permutation(32)  # with ties
        ranking = levels.Errors.blank()._replace(sizes=scores)
        ours = levels.Levels(None, np.arange(32) < size, ranking, 1 + ages, 0).replay_chances
        theirs = sampler.level_weights({"scores": scores, "timestamps": 40 - ages, "size": size, "episode_count": 40})
        np.testing.assert_allclose(ours, theirs, atol=1e-5)


def test_a_missing_suite_names_its_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "jumanji", None)
    with pytest.raises(ImportError, match=r'pip install "\.\[jumanji\]"'):
        envs.make("jumanji:Maze-v0")
