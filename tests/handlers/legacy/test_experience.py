import numpy as np
import pytest

from jaxcade.handlers import ExperienceHandler, PrioritizedExperienceHandler, TrainHandler

NOTHING = (None,) * 6


def filled(kind, max_len, count, terminal=()):
    """Entry k has the state k + 1, the action k % 2 and the reward 10k."""
    replay = kind(max_len)
    for k in range(count):
        replay.add_experience(np.full((1, 2), k + 1), k % 2, 10 * k)
        if k in terminal:
            replay.add_terminal()
    return replay


def test_uniform_experience_leaves_out_the_newest_and_blanks_what_follows_an_ending():
    assert filled(ExperienceHandler, 9, 4).get_random_experience(4) == NOTHING
    replay = filled(ExperienceHandler, 3, 5, terminal=[0, 2])
    rows = set()
    for _ in range(20):
        batch = states, _, rewards, successors, terminal, _ = replay.get_random_experience(4, np.float16)
        rows |= set(zip(states[:, 0, 0], rewards, successors[:, 0, 0], terminal, strict=True))
    assert rows == {(1, 0, 0, 1), (2, 10, 3, 0), (3, 20, 0, 1), (4, 30, 5, 0)}
    assert [part.dtype for part in batch] == [np.float16, int, np.float16, np.float16, int, int]
    replay.trim()
    assert (replay.size, replay.rewards, replay.term_states) == (3, [20, 30, 40], {0})
    assert replay.add_experience(np.zeros((1, 2)), 0, 0) == 4


def test_the_greedy_methods_keep_the_legacy_facts_and_trimming_keeps_successors():
    replay = filled(PrioritizedExperienceHandler, 2, 3, terminal=[2])
    assert replay.get_prioritized_experience(3) == NOTHING
    *_, successors, terminal, inds = replay.get_prioritized_experience(2)
    assert (inds, terminal.tolist(), successors[0].any(), replay.tree.get_size()) == ([2, 1], [1, 0], False, 1)

    replay.set_new_td_errors([2, 1], inds)
    replay.trim()
    assert (replay.size, replay.rewards, replay.term_states) == (2, [0, 20], {1})
    replay.add_experience(np.zeros((1, 2)), 0, 0)
    states, _, _, successors, _, inds = replay.get_prioritized_experience(2)
    assert (inds, states[0, 0, 0], successors[0, 0, 0]) == ([0, 1], 1, 2)


def test_each_entry_is_queued_once_however_many_are_equal():
    assert PrioritizedExperienceHandler(5).tree.get_size() == 0
    replay = filled(PrioritizedExperienceHandler, 1e4 / 4, 3000, terminal=range(0, 3000, 7))
    assert replay.tree.get_size() == 2999
    assert replay.get_prioritized_experience(3)[5] == [2998, 2997, 2996]
    replay.set_new_td_errors([0, 0, 0], [2998, 2997, 2996])
    assert replay.tree.get_size() == 2999


@pytest.mark.parametrize(
    ("errors", "inds", "message"), [([np.nan], [0], "nan"), ([1, 2], [0], "2 TD errors"), ([1], [3], "3 entries")]
)
def test_bad_errors_change_no_priority(errors, inds, message):
    replay = filled(PrioritizedExperienceHandler, 5, 3)
    with pytest.raises((IndexError, ValueError), match=message):
        replay.set_new_td_errors(errors, inds)
    assert replay.tree.priorities[:3].tolist() == [np.inf, np.inf, 0]


class Doubler:
    """A network whose two values are its input and twice that."""

    def get_output(self, states):
        return states[:, 0] * [1, 2]

    def train(self, states, truth, mask):
        self.truth, self.mask = truth, mask
        return [0.5, self.get_output(states)]


def test_the_train_handler_by_hand():
    handler, cnn = TrainHandler(2, 2), Doubler()
    handler.train_prioritized(filled(PrioritizedExperienceHandler, 9, 2), 0.5, cnn)
    assert handler.costList == []

    replay = filled(PrioritizedExperienceHandler, 9, 3, terminal=[0])
    handler.train_prioritized(replay, 0.5, cnn)
    assert cnn.truth.tolist() == [[0, 10 + 0.5 * 6], [0, 0]]
    assert cnn.mask.tolist() == [[0, 1], [1, 0]]  # a target of 0 is learned too
    assert replay.tree.priorities[:2] == pytest.approx([1, 13 - 4], abs=1e-5)

    handler.train_qlearn(replay.get_prioritized_experience, lambda successors, terminal: 100 * terminal, cnn)
    assert (cnn.truth.tolist(), handler.costList) == ([[0, 10], [100, 0]], [0.5, 0.5])
