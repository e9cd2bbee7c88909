import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from jaxcade.handlers import PrioritizedDataSet, Rollout


def new(max_steps, phi_length=1, **options):
    rng = np.random.RandomState(0)
    return PrioritizedDataSet(1, 1, rng, max_steps, phi_length, frame=np.zeros(1, np.float32), **options)


def with_errors(errors, **options):
    """Part-filled, and of a size that is no power of two. Entry k has the action k."""
    replay = new(37, **options)
    for k in range(len(errors)):
        replay.add_sample([k], k, 0, True)
    replay.set_new_td_errors(errors, range(len(errors)))
    return replay


def test_draws_follow_the_errors_to_the_power_alpha():
    replay = with_errors([1, -4, 9, 16, 0, 36], alpha=0.5)
    actions = np.concatenate([replay.sample_by_priority(5)[0].actions for _ in range(1000)])
    np.testing.assert_allclose(np.bincount(actions) / len(actions), np.array([1, 2, 3, 4, 0, 6]) / 16, atol=0.01)


def test_importance_weights_by_hand():
    batch, weights, slots = with_errors([1, 4, 16], alpha=1).sample_by_priority(42, beta=0.5)
    assert (batch.actions == slots).all()
    np.testing.assert_allclose(weights, np.array([1, 1 / 2, 1 / 4])[slots], rtol=1e-4)
    assert (with_errors([3, 3, 3]).sample_by_priority(8)[1] == 1).all()


def test_a_new_entry_gets_the_highest_priority_so_far_once_its_outcome_is_known():
    replay = with_errors([5, 1], alpha=1)
    replay.set_new_td_errors([2], [0])
    replay.add_sample([0], 0, 0, False)
    assert replay.tree.get_size() == 2
    replay.add_terminal()
    assert replay.tree.priorities[:3] == pytest.approx([2, 1, 5], abs=1e-5)


def test_nothing_to_sample_and_an_infinite_error_are_refused():
    with pytest.raises(ValueError, match="can be sampled"):
        new(5).sample_by_priority(1)
    with pytest.raises(ValueError, match="inf"):
        with_errors([1, np.inf])


@given(st.integers(1, 3), st.integers(1, 4), st.integers(4, 30), st.integers(0, 1000))
def test_the_tree_holds_just_what_uniform_replay_would_draw(lanes, stack, capacity, seed):
    rng, replay, first = np.random.default_rng(seed), new(capacity, stack), np.ones((1, lanes), bool)
    for t in range(40):
        terminated, truncated, life_lost, abandoned = rng.random((4, 1, lanes)) < 0.1
        frames, zeros = np.full((1, lanes, 1), t + 1.0), np.zeros((1, lanes), int)
        endings = terminated, truncated & ~terminated
        replay.add_rollout(Rollout(frames, first, zeros, zeros, *endings, frames + 1, life_lost, zeros == 0))
        first = terminated | truncated | abandoned

        numbers = np.arange(replay._oldest, replay._written)
        assert set(np.flatnonzero(replay.tree.priorities)) == set(numbers[replay._is_usable(numbers)] % capacity)
        if replay.can_sample():
            batch, _, slots = replay.sample_by_priority(4, n_step=3, discount=0.5)
            replay.set_new_td_errors(rng.random(4), slots)
            assert (batch.states[:, -1] == replay.imgs[slots]).all()
            going_on = batch.discounts > 0
            assert (0.5 ** (batch.next_states - batch.states)[going_on, -1, 0] == batch.discounts[going_on]).all()


def test_the_legacy_methods_are_views_on_the_same_entries():
    replay = new(3, phi_length=1)
    for k in range(5):
        replay.add_experience([[k]], k, 10 * k)
    replay.add_terminal()
    replay.trim()
    states, actions, rewards, successors, terminal, inds = replay.get_prioritized_experience(2)
    assert (states.ravel().tolist(), actions.tolist(), rewards.tolist()) == ([4, 3], [4, 3], [40, 30])
    assert (successors.ravel().tolist(), terminal.tolist(), replay.term_states) == ([0, 4], [1, 0], {inds[0]})
    assert set(replay.sample_by_priority(8)[0].actions) == {2}
    assert set(replay.get_random_experience(2)[1]) <= {2, 3, 4}


def test_whole_games_enter_the_tree_and_evict_what_they_overwrite():
    replay, frame = new(6), np.zeros(1, np.float32)
    for actions, stored in ([1, 2, 3], {1, 2, 3}), ([4, 5, 6], {3, 4, 5, 6}):
        replay.add_game(Rollout.join([Rollout.of_one(frame, action, 0.0, frame) for action in actions]))
        assert set(replay.sample_by_priority(60)[0].actions) == stored
