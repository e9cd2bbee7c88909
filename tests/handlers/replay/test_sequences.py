import jax
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jaxcade.handlers import Rollout
from jaxcade.handlers.replay.sequences import SequenceReplay
from jaxcade.learners import PrioritizedSettings
from jaxcade.networks.layers.memory import memory_for
from jaxcade.networks.schedules import ScheduledSettings

pytestmark = pytest.mark.brief
LANES, BURN_IN, STEPS = 2, 2, 4
SIZES = {"sequence_steps": STEPS, "burn_in_steps": BURN_IN, "replay_capacity": 50, "batch_size": 256, "warmup_steps": 1}
SETTINGS = PrioritizedSettings(torso="gru", hidden_units=3, frame_stack=2, n_step=2, discount=0.5, **SIZES)
NOW, REPLAY = ScheduledSettings(SETTINGS, {}), SequenceReplay(memory_for(SETTINGS))
add, sample = (jax.jit(lambda ring, x, f=f: f(ring, x, NOW)) for f in (REPLAY.add, REPLAY.sample))


def filled(seed, count):
    """A frame is (lane, episode, step), from 1. A step pays its number, and its cell is its frame."""
    rng, ring = np.random.default_rng(seed), REPLAY.init(np.zeros(3, np.float32), LANES, NOW)
    frame, endings = np.array([[1, 1, 1], [2, 1, 1]], np.float32), {}
    for _ in range(count):
        ending, no = rng.choice(3, LANES, p=[0.8, 0.1, 0.1]), np.zeros(LANES, bool)
        successor = frame + np.float32([0, 0, 1])
        fields = frame, frame[:, 2] == 1, ending, frame[:, 2], ending == 1, ending == 2, successor, no, ~no
        ring = add(ring, jax.tree.map(lambda x: x[None], Rollout(*fields, {"cell": frame})))
        endings |= dict(zip(map(tuple, frame), ending, strict=True))
        frame = np.where(ending[:, None] > 0, frame * np.float32([1, 1, 0]) + np.float32([0, 1, 1]), successor)
    return ring, endings


@given(st.integers(0, 10**6), st.integers(9, 70))
@settings(max_examples=25)
def test_a_sequence_is_unbroken_play_with_its_stored_cell_and_its_returns_stop_at_endings(seed, count):
    ring, endings = filled(seed, count)
    batch, weights, _ = jax.device_get(sample(ring, jax.random.PRNGKey(seed)))
    frames = batch.stacks[:, :, -1]
    goes_on = (frames[1:] - frames[:-1] == [0, 0, 1]).all(-1)
    starts_anew = (frames[1:, :, :2] - frames[:-1, :, :2] == [0, 1]).all(-1) & (frames[1:, :, 2] == 1)
    assert (goes_on | starts_anew).all()
    np.testing.assert_array_equal(batch.first, frames[..., 2] == 1)
    np.testing.assert_array_equal(batch.stacks[:, :, 0], (frames - [0, 0, 1]) * ~batch.first[..., None])
    was_played = np.array([tuple(frame) in endings for frame in frames[0]])
    np.testing.assert_array_equal(batch.cell[was_played], frames[0, was_played])

    for row, state in enumerate(batch.states[:, -1]):
        assert (weights[row] > 0) == (tuple(state) in endings)
        if weights[row]:
            used = 1 if endings[tuple(state)] else 2
            is_terminal = endings[(*state[:2], state[2] + used - 1)] == 1
            assert batch.returns[row] == state[2] + (used - 1) * 0.5 * (state[2] + 1)
            assert batch.discounts[row] == (0 if is_terminal else 0.5**used)
            assert is_terminal or (batch.next_states[row, -1] == state + np.array([0, 0, used])).all()


def test_nothing_counts_before_there_is_a_whole_sequence():
    assert not sample(filled(0, 4)[0], jax.random.PRNGKey(0))[1].any()


def test_a_sequence_with_large_errors_is_drawn_more_and_weighs_less():
    ring = filled(0, 40)[0]
    _, _, (lanes, starts, counts) = sample(ring, jax.random.PRNGKey(0))
    is_hard = (lanes == lanes[0]) & (starts == starts[0])
    ring = REPLAY.prioritize(ring, (lanes, starts, counts), np.tile(np.where(is_hard, 100.0, 1.0), STEPS), NOW)
    _, weights, rows = sample(ring, jax.random.PRNGKey(1))
    is_again = (rows[0] == lanes[0]) & (rows[1] == starts[0])
    assert is_again.sum() > 4 * is_hard.sum()
    assert weights.reshape(STEPS, -1)[:, is_again].max() == pytest.approx(100 ** (-0.6 * 0.4), rel=1e-3)
