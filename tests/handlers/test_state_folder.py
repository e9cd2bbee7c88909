import tempfile
import tracemalloc
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from jaxcade import envs
from jaxcade.handlers import DataSet, HostLoop, StateFolder
from jaxcade.handlers.state import chunks, manifest
from jaxcade.learners import DQNLearner
from tests.toys import Catch


class Box:
    def __init__(self, value=None):
        self.value = value

    def get_state(self):
        return self.value

    def set_state(self, state):
        self.value = state


def save(folder, *values):
    with StateFolder(folder) as states:
        states.restore()
        for value in values:
            states.save(box=Box(value))


def load(folder):
    with StateFolder(folder) as states:
        states.restore(box=(box := Box()))
    return box.value


def noise(seed):
    return np.random.default_rng(seed).integers(9, size=20_000)


DTYPES = arrays.boolean_dtypes() | arrays.integer_dtypes() | arrays.floating_dtypes()
KEYS = st.text() | st.integers() | st.binary() | st.tuples(st.integers(), st.text())
ARRAYS = arrays.arrays(DTYPES, arrays.array_shapes(min_dims=0, min_side=0)).map(np.transpose)
LEAVES = KEYS | st.none() | st.booleans() | st.floats() | ARRAYS | DTYPES.flatmap(arrays.from_dtype)
STATES = st.recursive(LEAVES, lambda inner: st.lists(inner) | st.tuples(inner) | st.dictionaries(KEYS, inner))


@given(STATES)
def test_any_state_comes_back_as_it_was(state):
    with tempfile.TemporaryDirectory() as folder:
        save(folder, state)
        restored = load(folder)
    np.testing.assert_equal(restored, state)
    assert repr(restored) == repr(state)


@pytest.mark.parametrize("rows", [0, 1, 7, 8, 9, 30])
def test_arrays_of_any_length_survive_being_cut_into_chunks(tmp_path, monkeypatch, rows):
    monkeypatch.setattr(chunks, "CHUNK_BYTES", 1 << 18)
    array = np.random.default_rng(rows).random((4096, rows)).T
    save(tmp_path, array)
    np.testing.assert_array_equal(load(tmp_path), array, strict=True)


def test_a_save_writes_only_what_is_new_and_keeps_two_states(tmp_path):
    def chunk_files():
        return {(path.name, path.stat().st_ino) for path in tmp_path.glob("chunks/*")}

    save(tmp_path, [noise(0), noise(1)])
    first = chunk_files()
    save(tmp_path, [noise(0), noise(2)])
    assert first < chunk_files() and len(chunk_files()) == 3
    save(tmp_path, [noise(0), noise(3)], [noise(0), noise(4)])
    assert len(first & chunk_files()) == 1 and len(chunk_files()) == 3
    assert [path.name for path in sorted(tmp_path.glob("*.json"))] == ["00000003.json", "00000004.json"]
    assert sum(path.stat().st_size for path in tmp_path.glob("chunks/*")) < noise(0).nbytes


def test_a_replay_is_never_in_memory_twice(tmp_path, monkeypatch):
    monkeypatch.setattr(chunks, "CHUNK_BYTES", 1 << 18)
    replay, heir = (DataSet(84, 84, np.random.RandomState(seed), 8000) for seed in (0, 1))
    for step in range(9000):
        replay.add_sample(np.full((84, 84), step % 251, np.uint8), step % 3, step, step % 50 == 0)
    tracemalloc.start()
    with StateFolder(tmp_path) as states:
        states.save(replay=replay)
    with StateFolder(tmp_path) as states:
        states.restore(replay=heir)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < replay.imgs.nbytes / 4
    np.testing.assert_equal(heir.sample(500, 3), replay.sample(500, 3))


@given(st.booleans(), st.sampled_from(["flip", "cut", "empty"]), st.floats(0.05, 0.95))
def test_any_damage_to_the_newest_state_falls_back_and_heals(in_chunk, harm, where):
    with tempfile.TemporaryDirectory() as folder:
        save(folder, noise(0), noise(1))
        with StateFolder(folder) as states:
            path = states.path / "00000002.json"
        if in_chunk:
            path = states.path / "chunks" / f"{manifest.read(path).chunks[0]}.zst"
        data = bytearray(path.read_bytes())
        at = max(30, int(where * len(data)))
        data[at] ^= 4
        path.write_bytes({"flip": data, "cut": data[:at], "empty": b""}[harm])
        np.testing.assert_array_equal(load(folder), noise(0))
        save(folder, noise(1))  # the damaged chunk's name again
        np.testing.assert_array_equal(load(folder), noise(1))


def test_a_missing_chunk_that_both_states_share_is_named(tmp_path):
    save(tmp_path, noise(0), noise(0))
    [chunk] = tmp_path.glob("chunks/*")
    chunk.unlink()
    with pytest.raises(ValueError, match=f"{chunk.name} is missing, and no earlier state is whole"):
        load(tmp_path)


@pytest.mark.parametrize(("value", "kind"), [({1}, "set"), (Counter(), "Counter"), (np.array([print]), "object array")])
def test_what_cannot_be_saved_is_named_and_spoils_nothing(tmp_path, value, kind):
    with pytest.raises(ValueError, match=rf"cannot save the {kind} at box\.seen\.1"):
        save(tmp_path, "sound", {"seen": [noise(0), value]})
    assert load(tmp_path) == "sound" and not any(tmp_path.glob("chunks/*"))


def test_a_state_that_holds_itself_is_refused(tmp_path):
    endless = []
    endless.append(endless)
    with pytest.raises(ValueError, match="limit of 64 levels"):
        save(tmp_path, endless)


def test_a_state_is_not_overwritten_unread_or_opened_twice(tmp_path):
    save(tmp_path, "precious")
    with StateFolder(tmp_path) as states:
        with pytest.raises(FileExistsError, match="restore it first"):
            states.save(box=Box("new"))
        with pytest.raises(BlockingIOError, match="another process"):
            StateFolder(tmp_path)
    assert load(tmp_path) == "precious"


@pytest.mark.parametrize(
    ("num_envs", "changes", "message"),
    [(3, {}, "on 2 x"), (2, {"hidden_units": 9}, "another network"), (2, {"replay_capacity": 3000}, "not 3,000")],
)
def test_a_state_from_other_settings_is_refused(tmp_path, num_envs, changes, message):
    def parts(num_envs, **changes):
        env = envs.make(Catch, num_envs)
        learner = DQNLearner.for_env(env, **{"hidden_units": 8} | changes)
        return {"learner": learner, "loop": HostLoop(env, learner)}

    with StateFolder(tmp_path) as states:
        states.save(**parts(2))
        with pytest.raises(ValueError, match=message):
            states.restore(**parts(num_envs, **changes))
