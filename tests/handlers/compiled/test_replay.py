import jax
import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from jaxcade.handlers import Rollout
from jaxcade.handlers.compiled.replay import DeviceReplay

LANES, LENGTH, DEPTH, N_STEP, DISCOUNT = 2, 9, 3, 3, 0.5
add = jax.jit(DeviceReplay.add)
sample = jax.jit(lambda replay: replay.sample(jax.random.key(0), 300, DEPTH, N_STEP, DISCOUNT))
events = st.sampled_from(["", "", "", "terminated", "truncated", "life_lost"])


@given(st.lists(st.tuples(events, events), min_size=1, max_size=30))
def test_it_samples_what_a_plain_list_holds(script):
    """Each frame is a number of its own, so a sampled row can be looked up."""
    replay, frames = DeviceReplay.blank(np.zeros(1, "f"), LANES, LANES * LENGTH), iter(range(1, 1000))
    stacks, logs = [[0, 0, next(frames)] for _ in range(LANES)], [[] for _ in range(LANES)]
    for happenings in script:
        steps = []
        for lane, event in enumerate(happenings):
            stack, frame = stacks[lane], next(frames)
            logs[lane].append((stack, event, [*stack[1:], frame]))
            flags = {"first": not stack[1]} | ({event: True} if event else {})
            steps.append(
                Rollout.of_one(np.float32(stack[-1:]), frame % 7, float(stack[-1]), np.float32([frame]), **flags)
            )
            stacks[lane] = [0, 0, next(frames)] if event in ("terminated", "truncated") else logs[lane][-1][2]
        replay = add(replay, jax.tree.map(lambda *parts: np.concatenate(parts, 1)[0], *steps))

    expected = {}
    for log in logs:
        for t, (stack, _, following) in enumerate(log):
            window = log[t : t + N_STEP]
            window = window[: next((k + 1 for k, (_, event, _) in enumerate(window) if event), N_STEP)]
            total = sum(DISCOUNT**k * seen[-1] for k, (seen, _, _) in enumerate(window))
            goes_on = window[-1][1] in ("", "truncated")
            expected[tuple(stack)] = (
                following[-1] % 7,
                total,
                goes_on * DISCOUNT ** len(window),
                goes_on and window[-1][2],
            )
    batch, counts = jax.device_get(sample(replay))
    rows = [jax.tree.map(lambda part: part[row], batch) for row in np.flatnonzero(counts)]  # noqa: B023
    for row in rows:
        found = row.actions, row.returns, row.discounts, bool(row.discounts) and row.next_states[:, 0].tolist()
        assert found == expected[tuple(row.states[:, 0])]
    assert {tuple(stack) for log in logs for stack, _, _ in log[-3:]} <= {tuple(row.states[:, 0]) for row in rows}
