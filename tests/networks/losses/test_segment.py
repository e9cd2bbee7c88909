"""Returns over a stretch of play, against plain loops."""

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from jaxcade.networks.losses.returns import lambda_return
from jaxcade.networks.losses.segment import Segment

T, N = 5, 2
of_segment = jax.jit(Segment.n_step_batch)


def random_segment(seed):
    """A frame is the number of its step, from 1, and a successor that number and a half."""
    rng = np.random.RandomState(seed)
    terminal = rng.rand(T, N) < 0.2
    stop = terminal | (rng.rand(T, N) < 0.2)
    first = np.vstack([np.zeros((1, N), bool), stop[:-1]])
    stop[-1] = True
    frames = np.arange(1, T * N + 1, dtype=np.float32).reshape(T, N, 1)
    memory, actions = (np.full((N, 2, 1), -1, np.float32), None), np.zeros((T, N), np.int32)
    return Segment(memory, frames, first, actions, rng.rand(T, N), terminal, stop, frames + 0.5, np.ones((T, N), bool))


@given(st.integers(0, 10_000), st.sampled_from([1, 3, 1000]))
def test_n_step_windows_stop_at_endings_and_bootstrap_only_through_cuts(seed, n_step):
    segment = random_segment(seed)
    batch = of_segment(segment, n_step, 0.5)
    for row, (t, lane) in enumerate(np.ndindex(T, N)):
        last = next(k for k in range(t, T) if segment.stop[k, lane] or k - t + 1 == n_step)
        frame, end = segment.observation[t, lane, 0], segment.observation[last, lane, 0]
        assert batch.states[row, :, 0].tolist() == [0 if segment.first[t, lane] else frame - N if t else -1, frame]
        assert batch.next_states[row, :, 0].tolist() == [end, end + 0.5]
        assert batch.returns[row] == pytest.approx(
            sum(0.5 ** (k - t) * segment.reward[k, lane] for k in range(t, last + 1))
        )
        assert batch.discounts[row] == (0 if segment.terminal[last, lane] else 0.5 ** (last - t + 1))


@given(st.integers(0, 10_000), st.sampled_from([0, 0.7, 1]))
def test_the_lambda_return_less_the_value_is_the_discounted_sum_of_td_errors(seed, mix):
    segment = random_segment(seed)
    values, at_stops = np.random.RandomState(seed).randn(2, T, N)
    next_values, discounts = np.where(segment.stop, at_stops, np.roll(values, -1, 0)), 0.9 * ~segment.terminal
    returns = jax.jit(lambda_return)(segment.reward, discounts, next_values, np.where(segment.stop, 0.0, mix))
    errors = segment.reward + discounts * next_values - values
    for t, lane in np.ndindex(T, N):
        last = t + segment.stop[t:, lane].argmax()
        advantage = sum((0.9 * mix) ** (k - t) * errors[k, lane] for k in range(t, last + 1))
        assert returns[t, lane] - values[t, lane] == pytest.approx(advantage, abs=1e-5)
