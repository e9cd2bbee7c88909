import functools
import multiprocessing

import numpy as np
import pytest

from jaxcade.handlers import BinaryTree, ExperienceHandler, MultiprocLearningHandler, ThreadedGameHandler, WorkerError
from jaxcade.learners import learner
from jaxcade.networks import AsyncTargetCNN, AsyncTargetCNNSarsa
from tests.toys import Counter


def test_the_later_replay_counts_frames_and_gives_stacks():
    replay = ExperienceHandler(6, 2, replay_start_size=6)
    for step in range(4):
        assert replay.get_random_experience(1) == (None,) * 6
        assert (
            replay.add_experience(np.full((2, 3, 3), [[[2 * step + 1]], [[2 * step + 2]]]), step, -step) == 2 * step + 2
        )
        if step == 1:
            replay.add_terminal()
    assert (len(replay.states), replay.states[0].shape, replay.term_states) == (8, (3, 3), {1})

    def rows():
        states, actions, rewards, successors, terminal, _ = replay.get_random_experience(50)
        return set(map(tuple, np.column_stack([states[..., 0, 0], actions, rewards, successors[..., 0, 0], terminal])))

    first, *later = (1, 2, 0, 0, 3, 4, 0), (3, 4, 1, -1, 0, 0, 1), (5, 6, 2, -2, 7, 8, 0)
    assert rows() == {first, *later}
    replay.trim()
    replay.replay_start_size = 0
    assert (replay.size, replay.term_states, rows()) == (6, {0}, set(later))
    with pytest.raises(ValueError, match="has 2 frames"):
        replay.add_experience(np.zeros((3, 3, 3)), 0, 0)


@pytest.mark.brief
def test_sarsa_bootstraps_from_the_action_that_was_taken_next():
    state, successor = np.random.rand(2, 1, 1, 20, 20)
    sarsa, greedy = (kind((None, 1, 20, 20), 3, 0.5, seed=0) for kind in (AsyncTargetCNNSarsa, AsyncTargetCNN))
    value, ahead = sarsa.get_output(state)[0, 1], sarsa.get_target_output(successor)[0]
    assert sarsa.accumulate_gradients(state, 1, 2, ahead.argmax(), successor, False) == pytest.approx(
        greedy.accumulate_gradients(state, 1, 2, successor, False)
    )
    np.testing.assert_allclose(sarsa.get_gradients()[0], greedy.get_gradients()[0], atol=1e-5)
    for terminal in False, True:
        error = sarsa.accumulate_gradients(state, 1, 2, ahead.argmin(), successor, terminal)
        assert error == pytest.approx((2 + 0.5 * ahead.min() * (not terminal) - value) ** 2, rel=1e-5)


def test_the_tree_gives_its_ends_at_any_size(tmp_path):
    tree = BinaryTree()
    for index, value in enumerate([3, np.inf, 1, *[2] * 5000]):
        tree.insert(value, index)
    tree.update_extra_vals(lambda index: index > 1, lambda index: -index)
    tree.plot(tmp_path / "tree.png")
    assert [tree.pop_max(), tree.pop_max(), tree.pop_max(), tree.pop_min()] == [
        (np.inf, 1),
        (3, 0),
        (2, -5002),
        (1, -2),
    ]
    assert tree.get_size() == 4999 and (tmp_path / "tree.png").read_bytes()[1:4] == b"PNG"
    with pytest.raises(IndexError, match="empty"):
        BinaryTree().pop_min()


class Steady(learner):
    def __init__(self, action):
        self.action = action

    def get_game_action(self):
        return self.action


def test_threads_play_a_whole_game_for_each_call_and_pass_errors_on():
    host, rewards = ThreadedGameHandler(b"pong", False, 4, 2), []
    assert host.get_legal_actions().tolist() == [0, 1, 3, 4, 11, 12]
    for _ in range(3):
        host.async_run_emulator(Steady(0), rewards.append)
    host.block_until_done()
    assert rewards == [-21] * 3 and [each.total_frame_count // 3000 for each in host.emulators] == [2, 1]
    host.async_run_emulator(Steady(99), rewards.append)
    with pytest.raises(ValueError, match="returned 99"):
        host.block_until_done()


def test_each_learner_has_a_process_and_keeps_what_it_has_learned():
    class Tiring(Steady):
        def __init__(self, skip_frame, num_actions):
            super().__init__(num_actions - 2)

        def game_over(self):
            self.action += 1

    host = MultiprocLearningHandler([functools.partial(Steady, 0), Tiring], lambda: Counter(), False, 1)
    assert host.run_all() == host.run_all() == [4, 4]
    with pytest.raises(WorkerError, match=r"(?s)worker 1 failed.*returned 2"):
        host.run_all()
    host.block_until_done()
    assert not multiprocessing.active_children()
