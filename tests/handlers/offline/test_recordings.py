"""What is recorded is read back, by us and by Minari; and what is damaged or foreign is named."""

import json
import shutil
from pathlib import Path

import gymnasium
import h5py
import jax
import numpy as np
import pytest
from gymnasium import spaces
from hypothesis import given, settings
from hypothesis import strategies as st

from jaxcade import envs
from jaxcade.envs.spec import ArraySpec, EnvSpec
from jaxcade.handlers import DataSet, Recorder, Rollout, evaluate
from jaxcade.handlers.loops.offline import recorder
from jaxcade.handlers.loops.offline.recording import Recording
from tests.toys import Catch, Counter, Scripted

STORED = Path(__file__).parents[2] / "data" / "dataset-v1"
MIXED = EnvSpec("mixed", {"camera": ArraySpec((5, 4, 3)), "velocity": ArraySpec((3,), "float32")}, (0, 1, 2))
GAMES = st.lists(
    st.tuples(st.integers(1, 6), st.sampled_from(["terminated", "truncated", "cut"])), min_size=1, max_size=4
)


def random_game(rng, length, ending):
    frames = {"camera": rng.integers(256, size=(length + 1, 1, 5, 4, 3), dtype=np.uint8)}
    frames["velocity"] = rng.normal(size=(length + 1, 1, 3)).astype(np.float32)
    index = np.arange(length)[:, None]
    return Rollout(
        observation=jax.tree.map(lambda part: part[:-1], frames),
        first=index == 0,
        action=rng.integers(3, size=(length, 1)),
        reward=rng.normal(size=(length, 1)).astype(np.float32),
        terminated=(index == length - 1) & (ending == "terminated"),
        truncated=(index == length - 1) & (ending == "truncated"),
        successor=jax.tree.map(lambda part: part[1:], frames),
        life_lost=rng.random((length, 1)) < 0.2,
        valid=index >= 0,
    )


def record(folder, game=Catch, episodes=3, num_envs=2):
    env = envs.make(game, num_envs)
    with Recorder(folder, env.spec) as writer:
        return evaluate(env, Scripted(), episodes, record=writer.add)


def games_file(folder):
    return h5py.File(folder / "data/main_data.hdf5", "a")


@settings(max_examples=20)
@given(GAMES)
def test_games_come_back_as_they_were_and_unfinished_ones_as_cut(tmp_path_factory, plans):
    folder, rng = tmp_path_factory.mktemp("set"), np.random.default_rng(0)
    games = [random_game(rng, *plan) for plan in plans]
    for part in games[:2], games[2:]:
        with Recorder(folder, MIXED) as writer:
            for game in part:
                writer.add(game)
    assert Recording(folder).spec == MIXED
    for game, read in zip(games, Recording(folder).games(), strict=True):
        game.truncated[-1] = ~game.terminated[-1]
        jax.tree.map(np.testing.assert_array_equal, game, read)


@given(GAMES, st.integers(1, 4))
def test_a_whole_game_is_replayed_as_its_steps_are(plans, n_step):
    rng = np.random.default_rng(0)
    games = [random_game(rng, length, ending.replace("cut", "truncated")) for length, ending in plans]
    whole, stepped = (DataSet(0, 0, np.random.RandomState(0), 40, 3, frame=MIXED.blank()) for _ in range(2))
    for game in games:
        whole.add_game(game)
        stepped.add_rollout(game)
    usable = [np.flatnonzero(each._is_usable(np.arange(each.size))) for each in (whole, stepped)]
    assert len(usable[0]) == sum(length for length, _ in plans)
    jax.tree.map(
        np.testing.assert_array_equal, whole._batch(usable[0], n_step, 0.9), stepped._batch(usable[1], n_step, 0.9)
    )


def test_only_the_games_that_are_scored_are_recorded(tmp_path):
    lengths = iter([2, 7, 3])
    result = record(tmp_path, lambda: Counter(length=next(lengths, 3)), episodes=5, num_envs=3)
    games = list(Recording(tmp_path).games())
    assert sorted(game.reward.sum() for game in games) == sorted(result.scores) and len(set(result.scores)) > 1
    assert all(game.successor[-1, 0, 2] == len(game.action) + 1 for game in games)  # the true last frame


def test_minari_reads_ours(tmp_path):
    minari = pytest.importorskip("minari")
    game = random_game(np.random.default_rng(0), 4, "terminated")
    with Recorder(tmp_path, MIXED) as writer:
        writer.add(game)
    dataset = minari.MinariDataset(tmp_path / "data")
    assert (dataset.total_episodes, dataset.total_steps, dataset.action_space) == (1, 4, spaces.Discrete(3))
    np.testing.assert_array_equal(dataset[0].observations["camera"][1:], game.successor["camera"][:, 0])
    np.testing.assert_array_equal(dataset[0].rewards, game.reward[:, 0])


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("jpeg", [False, True])
def test_we_read_minaris_and_import_nothing_that_it_names(tmp_path, monkeypatch, jpeg):
    minari = pytest.importorskip("minari")
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    env = minari.DataCollector(Catch(zoom=8), jpeg_encoding=jpeg)
    frames = [env.reset(seed=0)[0], *(env.step(2)[0] for _ in range(6))]
    env.create_dataset("catch-v0")
    metadata = tmp_path / "catch-v0/data/metadata.json"
    named = {"env_spec": json.dumps({"id": "X-v0", "entry_point": "no_such_module:X"})}
    metadata.write_text("\ufeff" + json.dumps(json.loads(metadata.read_text()) | named))

    recording = Recording(tmp_path / "catch-v0")
    (game,) = recording.games(spec := envs.make(Catch(zoom=8)).spec)
    assert game.action.ravel().tolist() == [2] * 6 and game.terminated[-1]
    assert np.abs(game.observation[:, 0].astype(int) - frames[:-1]).mean() <= 2 * jpeg
    with pytest.raises(ValueError, match="another program's"):
        Recorder(tmp_path / "catch-v0", spec)


def test_version_3_opens_and_its_environment_can_be_built_again():
    recording = Recording(folder := STORED.with_name("dataset-v3"))
    (game,) = recording.games()
    assert game.action.ravel().tolist() == [0.5] * 4 and game.reward.sum() == pytest.approx(-4.27, abs=0.01)
    stored = json.loads((folder / "data" / "metadata.json").read_text())["env_spec"]
    assert gymnasium.make(gymnasium.envs.registration.EnvSpec.from_json(stored)).spec.max_episode_steps == 4


def test_version_2_opens():
    recording = Recording(STORED.with_name("dataset-v2"))
    assert (str(recording.spec.controls), recording.spec.options.keywords) == ("2 continuous actions", {"bonus": 1})
    (game,) = recording.games()
    np.testing.assert_allclose(game.action, 2 * game.observation - 1)
    np.testing.assert_allclose(game.reward, np.ones((4, 1)), atol=1e-6)


def test_version_1_opens():
    recording = Recording(STORED)
    assert recording.spec.id == "gym:CartPole-v1" and recording.lengths == [15, 18]
    assert [game.reward.sum() for game in recording.games()] == recording.lengths


def test_a_failed_save_keeps_the_earlier_games(tmp_path, monkeypatch):
    record(tmp_path)

    def fill_the_disk(source, target):
        Path(target).write_bytes(b"half")
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(shutil, "copyfile", fill_the_disk)
    with pytest.raises(OSError, match="No space"):
        record(tmp_path)
    assert len(list(Recording(tmp_path).games())) == 3 and not list(tmp_path.rglob("*.partial"))


def test_finished_games_are_saved_while_recording_goes_on_and_only_one_may(tmp_path, monkeypatch):
    monkeypatch.setattr(recorder, "_SAVE_SECONDS", 0)
    with Recorder(tmp_path, MIXED) as writer:
        for ending in "terminated", "cut":
            writer.add(random_game(np.random.default_rng(0), 3, ending))
        assert Recording(tmp_path).lengths == [3]
        with pytest.raises(BlockingIOError, match="another process is recording"):
            Recorder(tmp_path, MIXED)
    assert Recording(tmp_path).lengths == [3, 3]


def test_another_game_is_not_mixed_in(tmp_path):
    with pytest.raises(ValueError, match=r"holds observations of the shape \(4,\), and the environment has"):
        record(shutil.copytree(STORED, tmp_path / "pole"))
    pong = envs.make("pong").spec
    with Recorder(tmp_path, pong) as writer:
        writer.add(Rollout.of_one(pong.blank(), 0, 0.0, pong.blank()))
    with pytest.raises(ValueError, match="seen otherwise"):
        Recorder(tmp_path, envs.make("qbert").spec)


@pytest.mark.parametrize(
    ("name", "value", "cause"),
    [
        ("actions", [0, 1, 2, 3, 0, 0], r"not in Discrete\(3\)"),
        ("rewards", [0, 0, np.nan, 0, 0, 0], "NaN"),
        ("rewards", [0.0], r"shape \(1,\), not \(6,\)"),
        ("observations", np.zeros((7, 3, 3)), "observations has the shape"),
        ("observations", h5py.ExternalLink("other.hdf5", "/"), "no observations of its own"),
    ],
)
def test_a_damaged_game_is_named(tmp_path, name, value, cause):
    record(tmp_path)
    with games_file(tmp_path) as file:
        del file["episode_1"][name]
        file["episode_1"][name] = value
    with pytest.raises(ValueError, match=f"episode_1.*{cause}"):
        list(Recording(tmp_path).games())


@pytest.mark.parametrize(
    ("file", "text", "cause"),
    [
        ("main_data.hdf5", "not HDF5", "cannot read .*main_data"),
        ("metadata.json", "{", "cannot read .*metadata"),
        ("metadata.json", "[" * 100_000, "does not describe a Minari dataset"),
        ("metadata.json", '{"data_format": "zarr"}', "not one of hdf5, arrow"),
        ("metadata.json", '{"jaxcade": {"format_version": 4}}', "version 4.*upgrade"),
    ],
    ids=range(5),
)
def test_a_damaged_file_is_named_and_left_alone(tmp_path, file, text, cause):
    record(tmp_path)
    (tmp_path / "data" / file).write_text(text)
    for attempt in Recording, record:
        with pytest.raises(ValueError, match=cause):
            attempt(tmp_path)
    assert (tmp_path / "data" / file).read_text() == text
