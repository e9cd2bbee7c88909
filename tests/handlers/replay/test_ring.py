import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from jaxcade.handlers import Replay, Rollout
from jaxcade.handlers.replay.ring import PrioritizedReplay
from jaxcade.learners import PrioritizedSettings
from jaxcade.networks.schedules import ScheduledSettings

LANES, LENGTH, DEPTH, N_STEP, DISCOUNT = 2, 9, 3, 3, 0.5
SIZES = {"replay_capacity": LANES * LENGTH, "frame_stack": DEPTH, "warmup_steps": 1, "batch_size": 300}
NOW = ScheduledSettings(
    PrioritizedSettings(n_step=N_STEP, discount=DISCOUNT, priority_alpha=1, priority_beta=0.5, **SIZES), {}
)
add = jax.jit(lambda replay, ring, rollout: replay.add(ring, rollout, NOW), static_argnums=0)
sample = jax.jit(lambda replay, ring, now=NOW: replay.sample(ring, np.uint32([0, 0]), now), static_argnums=0)
events = st.sampled_from(["", "", "", "terminated", "truncated", "life_lost", "abandoned", "filler"])


@pytest.mark.parametrize("replay", [Replay(), PrioritizedReplay()])
@given(st.lists(st.tuples(events, events), max_size=30))
def test_it_samples_what_a_plain_list_holds(replay, script):
    """Each frame is a number of its own, so a sampled row can be looked up."""
    ring, frames = replay.init(np.zeros(1, "f"), LANES, NOW), iter(range(1, 1000))
    stacks, logs = [[0, 0, next(frames)] for _ in range(LANES)], [[] for _ in range(LANES)]
    for happenings in [("", ""), *script]:
        steps = []
        for lane, event in enumerate(happenings):
            stack, frame = stacks[lane], next(frames)
            flags = {"first": not stack[1]} | ({event: True} if event in Rollout._fields else {})
            step = Rollout.of_one(np.float32(stack[-1:]), frame % 7, float(stack[-1]), np.float32([frame]), **flags)
            steps.append(step._replace(valid=step.valid & (event != "filler")))
            if event != "filler":
                logs[lane].append((stack, event, [*stack[1:], frame]))
                stacks[lane] = logs[lane][-1][2] if event in ("", "life_lost") else [0, 0, next(frames)]
        ring = add(replay, ring, jax.tree.map(lambda *parts: np.concatenate(parts, 1), *steps))

    expected = {}
    for log in logs:
        for t, (stack, _, following) in enumerate(log):
            window = log[t : t + N_STEP]
            window = window[: next((k + 1 for k, (_, event, _) in enumerate(window) if event), N_STEP)]
            total = sum(DISCOUNT**k * seen[-1] for k, (seen, _, _) in enumerate(window))
            goes_on = window[-1][1] in ("", "truncated", "abandoned")
            expected[tuple(stack)] = (
                following[-1] % 7,
                total,
                goes_on * DISCOUNT ** len(window),
                goes_on and window[-1][2],
            )
    batch, counts, _ = jax.device_get(sample(replay, ring))
    rows = [jax.tree.map(lambda part: part[row], batch) for row in np.flatnonzero(counts)]  # noqa: B023
    for row in rows:
        found = row.actions, row.returns, row.discounts, bool(row.discounts) and row.next_states[:, 0].tolist()
        assert found == expected[tuple(row.states[:, 0])]
    assert {tuple(stack) for log in logs for stack, _, _ in log[-3:]} <= {tuple(row.states[:, 0]) for row in rows}


def filled(ticks, now, values=None):
    replay = PrioritizedReplay()
    ring, add = replay.init(np.zeros(1, "f"), 1, now), jax.jit(replay.add)
    for t in range(ticks):
        step = Rollout.of_one(np.float32([t]), 0, 1.0, np.float32([t + 1]), first=not t)
        ring = add(ring, step._replace(extras=values and np.float32([[values(t)]])), now)
    return replay, ring


def test_draws_follow_the_priorities_across_blocks_and_the_weights_undo_them():
    now = ScheduledSettings(NOW.settings.replace(replay_capacity=700, batch_size=20_000), {})
    replay, ring = filled(600, now)
    errors = np.where(np.arange(600) % 100 == 0, np.arange(600) / 100 + 1, 1e-3)
    ring = replay.prioritize(ring, (np.zeros(600, int), np.arange(600)), errors, now)
    _, weights, (_, slots) = sample(replay, ring, now)
    np.testing.assert_allclose(np.bincount(slots, minlength=600) / 20_000, errors / errors.sum(), atol=1e-3)
    np.testing.assert_allclose(weights, (errors[slots] / errors[slots].min()) ** -0.5, rtol=2e-3)
    assert ring.highest == pytest.approx(6)


def test_a_first_priority_is_the_error_by_the_values_that_were_acted_on():
    ring = filled(6, ScheduledSettings(NOW.settings.replace(first_priority="estimate"), {}), lambda t: [t, 2 * t])[1]
    errors = [1.75 + DISCOUNT**N_STEP * 2 * (t + N_STEP) - t for t in range(3)]
    np.testing.assert_allclose(ring.priorities[0, :3], errors, rtol=1e-5)
    assert ring.priorities[0, 6:].sum() == 0 < ring.priorities[0, 3:6].min()
