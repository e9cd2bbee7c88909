"""What every learner promises on every loop. A new one adds its line to each list."""

from pathlib import Path

import numpy as np
import pytest

from experiments import resume
from tests.kill_drill import drill, finish, logged

SMALL = "--warmup-steps 100 --replay-capacity 500 --batch-size 8 --hidden-units 32 --log-every 100"
EXACT = [
    "dqn breakout --exact --num-envs 2 --epsilon-end 0.5",
    "tests.toys:Chatty breakout --exact --preset legacy --update-period-steps 16",
]
RESTARTING = ["dqn breakout --num-envs 2", "dqn gym:CartPole-v1 --num-envs 2"]


@pytest.mark.parametrize("case", EXACT)
def test_half_a_run_and_a_new_process_equal_the_whole_run(jaxcade, case):
    jaxcade(f"train {case} {SMALL} --steps 1200 --out whole")
    jaxcade(f"train {case} {SMALL} --steps 600 --out halves")
    finish(f"resume {Path('halves').absolute()} --steps 1200")
    assert logged("halves") == logged("whole")
    assert logged("whole")[0][-1][0] > 600 and logged("whole")[1][-1]["updates"] > 50
    for name in "weights.safetensors", "config.toml":
        assert Path("halves", name).read_bytes() == Path("whole", name).read_bytes()


@pytest.mark.parametrize("case", RESTARTING)
def test_only_the_unfinished_games_restart_and_they_are_cuts(jaxcade, case):
    jaxcade(f"train {case} {SMALL} --replay-capacity 2000 --steps 600 --out run")
    games, metrics = logged("run")
    before, after = resume("run").exp_handler, resume("run", steps=1200)
    replay, old = after.exp_handler, slice(before.size)

    assert before.size >= 598 and replay.size >= 1198
    for name in "imgs", "actions", "rewards", "terminal":
        np.testing.assert_array_equal(getattr(replay, name)[old], getattr(before, name)[old])
    last_old, first_new = np.arange(before.size, before.size + 4).reshape(2, 2)
    assert not replay._ahead[last_old].any() and not replay._back[first_new].any()
    assert replay.terminal[last_old].sum() <= sum(step == 600 for step, _, _ in games)
    assert logged("run")[0][: len(games)] == games and logged("run")[1][: len(metrics)] == metrics

    jaxcade(f"train {case} {SMALL} --replay-capacity 2000 --steps 1200 --out whole")
    for name in "step", "updates", "target_copies", "epsilon":
        assert [line[name] for line in logged("run")[1]] == [line[name] for line in logged("whole")[1]]


def test_five_kills_at_random_moments_change_nothing(tmp_path):
    steps, _ = drill(tmp_path, kills=5)
    assert steps > 400
