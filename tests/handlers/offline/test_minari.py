"""Datasets that Minari wrote are read in every layout, and ours are in the environment's own units."""

import gymnasium
import jax
import numpy as np
import pytest
from gymnasium import spaces

import jaxcade
from jaxcade import envs
from jaxcade.envs.multi.players import RandomPlayer
from jaxcade.handlers.loops.offline.recording import Recording
from tests.every_learner import record
from tests.toys import Sampler

minari = pytest.importorskip("minari")
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
PLANES = spaces.Box(0, 255, (3, 12, 10), np.uint8)


@pytest.fixture
def collect(tmp_path, monkeypatch):
    """Has Minari record some steps, and returns the folder with what was seen and done."""
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))

    def collected(game, steps=3, policy=None, **options):
        env = minari.DataCollector(game, **{"jpeg_encoding": False} | options)
        seen, done = [env.reset(seed=0)[0]], []
        for _ in range(steps):
            done.append(policy or game.action_space.sample())
            seen.append(env.step(done[-1])[0])
        env.create_dataset("games-v0")
        return tmp_path / "games-v0", seen, done

    return collected


@pytest.mark.parametrize("data_format", ["hdf5", "arrow", "parquet"])
@pytest.mark.parametrize(
    ("observation", "action"),
    [
        (spaces.Discrete(5, start=2), spaces.Discrete(3, start=-1)),
        (PLANES, spaces.MultiDiscrete([3, 2], start=[1, -4])),
        (spaces.Box(0, 255, (210, 160, 3), np.uint8), spaces.Box(0, 100, (2,))),
        (
            spaces.Dict(eye=PLANES, rest=spaces.Tuple([spaces.MultiBinary(3), spaces.Box(-1, 1, (2, 2), np.float64)])),
            spaces.Dict(push=spaces.Box(-2, 2, (1,)), gear=spaces.Discrete(3)),
        ),
    ],
    ids=["discrete", "planes", "large", "nested"],
)
def test_its_games_become_the_frames_and_actions_of_training(collect, observation, action, data_format):
    folder, seen, done = collect(Sampler(observation, action), data_format=data_format)
    env = envs.make(Sampler(observation, action))
    (game,) = Recording(folder).games(env.spec)
    frames = env.observer(jax.tree.map(lambda *steps: np.stack(steps), *seen[1:]))
    jax.tree.map(lambda read, made: np.testing.assert_array_equal(read[:, 0], made), game.successor, frames)
    again = [env._actions[each] for each in game.action[:, 0]]
    jax.tree.map(lambda *pair: np.testing.assert_allclose(*pair, atol=1e-4), again, done)


def test_actions_keep_their_units_where_the_environment_has_other_bounds(collect):
    folder, _, _ = collect(Sampler(PLANES, spaces.Box(0, 100, (1,))), policy=np.float32([30]))
    env = envs.make(Sampler(PLANES, spaces.Box(0, 200, (1,))))
    np.testing.assert_allclose(env._actions[next(Recording(folder).games(env.spec)).action], 30, 1e-5)


def test_another_kind_of_game_is_refused(collect):
    folder, _, _ = collect(Sampler(PLANES))
    with pytest.raises(ValueError, match=r"bytes of shape \(3, 12, 10\), and the environment has bytes of shape \(12"):
        Recording(folder).check_fit(envs.make(Sampler(spaces.Box(0, 255, (12, 10, 3), np.uint8))).spec)


@pytest.mark.slow
@pytest.mark.brief
def test_a_clone_of_the_consoles_pictures_plays_on_such_pictures(collect, tmp_path):
    folder, seen, _ = collect(gymnasium.make("ale_py:ALE/Pong-v5"), steps=20)
    with pytest.raises(ValueError, match='screen="unpooled"'):
        Recording(folder).check_fit(envs.make("pong").spec)
    small = {"network": "linear", "frame_stack": 1, "eval_episodes": 1}
    run = jaxcade.train("bc", "pong", dataset=folder, steps=64, out=tmp_path / "run", **small)
    agent = jaxcade.load(run)
    learned = run.learner.exp_handler.stacks_at(np.array([19]))[0, 0]
    np.testing.assert_array_equal(agent.features(seen[19]), agent.features(learned))


def test_minari_reads_ours_in_the_environments_units_and_builds_it_again(tmp_path):
    limit = "gymnasium.wrappers:TimeLimit(max_episode_steps=50)"
    record(tmp_path, envs.make("gym:Pendulum-v1", env_args={"g": 5.0}, wrappers=[limit]), RandomPlayer(0), 1)
    dataset = minari.MinariDataset(tmp_path / "data")
    env = dataset.recover_environment()
    assert (dataset.observation_space, dataset.action_space) == (env.observation_space, env.action_space)
    assert env.unwrapped.g == 5 and 1.5 < np.abs(dataset[0].actions).max() <= 2 and len(dataset[0].actions) == 50
