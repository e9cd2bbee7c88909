import numpy as np
import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st

from jaxcade.handlers import DataSet, Rollout


def filled(count, max_steps=20, terminal=()):
    """Sample k has every pixel k, action k and reward 10k."""
    replay = DataSet(3, 2, np.random.RandomState(42), max_steps)
    for k in range(1, count + 1):
        replay.add_sample(np.full((2, 3), k), k, 10 * k, k in terminal)
    return replay


def pixels(stacks):
    return stacks[..., 0, 0].tolist()


def test_a_young_replay_pads_with_zeros():
    replay = filled(2)
    phi = replay.phi(np.full((2, 3), 9))
    assert (pixels(phi), phi.dtype, phi.shape) == ([0, 1, 2, 9], np.float32, (4, 2, 3))
    assert (pixels(replay.last_phi()), replay.last_phi().dtype) == ([0, 0, 1, 2], np.uint8)
    assert (len(replay), replay.size) == (0, 2)


def test_the_first_batch_needs_five_samples():
    with pytest.raises(ValueError):
        filled(4).random_batch(1)
    batch = states, actions, rewards, next_states, terminal = filled(5).random_batch(3)
    assert pixels(states) == [[1, 2, 3, 4]] * 3
    assert pixels(next_states) == [[2, 3, 4, 5]] * 3
    assert (actions.tolist(), rewards.tolist(), terminal.tolist()) == ([4] * 3, [40] * 3, [False] * 3)
    assert [part.dtype for part in batch] == [np.uint8, np.int32, np.float32, np.uint8, bool]


def test_the_ring_wraps():
    replay = filled(8, max_steps=6)
    assert (replay.size, replay.top, replay.bottom, len(replay)) == (6, 2, 2, 2)
    assert set(replay.random_batch(100)[1]) == {6, 7}


def test_legacy_batches_skip_windows_that_span_an_ending():
    assert filled(10, terminal=[5]).random_batch(5)[1].tolist() == [5, 9, 5, 9, 9]
    _, actions, _, next_states, terminal = filled(10, terminal=[5]).random_batch(100)
    assert set(zip(actions, terminal, strict=True)) == {(4, False), (5, True), (9, False)}
    assert pixels(next_states[terminal])[0] == [3, 4, 5, 6]


def test_no_valid_window_raises_instead_of_looping():
    with pytest.raises(ValueError, match="can be sampled"):
        filled(12, terminal=range(0, 13, 2)).random_batch(1)


def test_add_terminal_flags_the_newest_entry_and_blanks_the_next_stack():
    empty, replay = filled(0), filled(3)
    empty.add_terminal()
    replay.add_terminal()
    assert not empty.terminal.any()
    assert np.flatnonzero(replay.terminal).tolist() == [2]
    assert pixels(replay.phi(np.full((2, 3), 9))) == [0, 0, 0, 9]


def test_a_cut_stays_a_cut_when_the_script_then_says_game_over():
    replay = filled(1)
    replay.add_cut(np.full((2, 3), 2))
    replay.add_terminal()
    batch = replay.sample(1, n_step=3, discount=0.5)
    assert (pixels(batch.next_states), batch.returns, batch.discounts) == ([[0, 0, 1, 2]], 10, 0.5)


def test_windows_never_cross_the_write_head():
    batch = filled(17, max_steps=8).sample(300, n_step=2, discount=0.5)
    assert set(batch.actions) == {13, 14, 15, 16}
    for k, state, following in zip(batch.actions, pixels(batch.states), pixels(batch.next_states), strict=True):
        last = min(k + 2, 17)
        assert (state, following) == (list(range(k - 3, k + 1)), list(range(last - 3, last + 1)))


def test_three_step_returns_by_hand():
    batch = filled(5, terminal=[5]).sample(200, n_step=3, discount=0.5)
    assert set(zip(batch.actions, batch.returns, batch.discounts, strict=True)) == {
        (1, 10 + 10 + 7.5, 0.125),
        (2, 20 + 15 + 10, 0.125),
        (3, 30 + 20 + 12.5, 0),
        (4, 40 + 25, 0),
        (5, 50, 0),
    }


def test_sampling_is_uniform():
    counts = np.bincount(filled(12, terminal=[1, 5, 12]).sample(24_000).actions)[1:]
    np.testing.assert_allclose(counts, 2000, rtol=0.1)


def test_a_million_atari_steps_take_7_gb_and_only_as_they_come(monkeypatch):
    monkeypatch.setattr("jaxcade.handlers.replay.dataset.memory_limit", lambda: 7.5e9)
    before = psutil.Process().memory_info().rss
    replay = DataSet(84, 84, np.random.RandomState(0), 1_000_000)
    for _ in range(1000):
        replay.add_sample(np.ones((84, 84)), 0, 0, False)
    assert sum(array.nbytes for array in vars(replay).values() if isinstance(array, np.ndarray)) < 7.1e9
    assert psutil.Process().memory_info().rss - before < 1e8


def test_a_replay_larger_than_memory_is_refused():
    with pytest.raises(ValueError, match=r"needs .* GB.*replay_capacity"):
        DataSet(84, 84, np.random.RandomState(0), 10**10)


def test_a_frame_of_another_shape_is_refused():
    with pytest.raises(ValueError, match=r"\(2, 3\), not \(3,\)"):
        filled(1).add_sample(np.zeros(3), 0, 0, False)


class ListModel:
    """Whole episodes in plain lists. Every frame has a number of its own, which is also its step's action."""

    def __init__(self, lanes):
        self.frames = iter(range(1, 10_000))
        self.episodes, self.written = [], []
        self.open = [self.new_episode() for _ in range(lanes)]

    def new_episode(self):
        self.episodes.append({"frames": [next(self.frames)], "events": []})
        return self.episodes[-1]

    def play(self, events):
        rows, finals = [], []
        for lane, event in enumerate(events):
            if event == "abandoned":
                self.open[lane] = self.new_episode()
            episode = self.open[lane]
            frame, first, successor = episode["frames"][-1], not episode["events"], next(self.frames)
            ends = event == "terminated", event == "truncated"
            rows.append(
                (
                    [frame],
                    first,
                    frame,
                    frame % 7 - 3.0,
                    *ends,
                    [successor],
                    event == "life",
                    event != "filler",
                )
            )
            if event != "filler":
                episode["frames"].append(successor)
                episode["events"].append(event)
                self.written.append(frame)
                finals += [successor] * ends[1]
            if any(ends):
                self.open[lane] = self.new_episode()
        self.written += finals
        return Rollout(*(np.array([column]) for column in zip(*rows, strict=True)))

    def transitions(self, capacity, depth, n_step):
        kept = {0, *self.written[-capacity:]}
        for episode in self.episodes:
            frames, events = episode["frames"], episode["events"]
            padded = [0] * (depth - 1) + frames
            for start in range(len(events)):
                end, total, terminal = start, 0.0, False
                while end < min(start + n_step, len(events)) and not terminal:
                    terminal = events[end] in ("terminated", "life")
                    if not terminal and frames[end + 1] not in kept:
                        break
                    total += 0.5 ** (end - start) * (frames[end] % 7 - 3)
                    end += 1
                stack = tuple(padded[start : start + depth])
                if end > start and kept.issuperset(stack):
                    future = None if terminal else (0.5 ** (end - start), tuple(padded[end : end + depth]))
                    yield frames[start], stack, total, future


EVENTS = st.sampled_from(["on"] * 6 + ["terminated", "truncated", "life", "abandoned", "filler"])
PLAY = st.integers(1, 3).flatmap(lambda lanes: st.lists(st.tuples(*[EVENTS] * lanes), min_size=1, max_size=25))


@given(PLAY, st.integers(3, 40), st.integers(1, 4), st.integers(1, 4))
def test_replay_offers_just_what_a_plain_list_does(play, capacity, depth, n_step):
    model = ListModel(len(play[0]))
    replay = DataSet(1, 1, np.random.RandomState(0), capacity, depth, frame=np.zeros(1, int))
    for events in play:
        replay.add_rollout(model.play(events))
    expected = set(model.transitions(capacity, depth, n_step))
    assert replay.can_sample() == bool(expected)
    if expected:
        rows = zip(*replay.sample(1000, n_step, 0.5), strict=True)
        assert expected == {
            (action, tuple(stack[:, 0]), total, (weight, tuple(following[:, 0])) if weight else None)
            for stack, action, total, weight, following in rows
        }
