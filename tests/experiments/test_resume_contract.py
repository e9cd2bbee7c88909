"""What every learner promises on every loop. A new one adds its line to each list."""

from pathlib import Path

import numpy as np
import pytest

from jaxcade import envs, resume
from tests.every_learner import record
from tests.kill_drill import drill, finish, logged
from tests.toys import Scripted

pytestmark = pytest.mark.slow

SMALL = "--warmup-steps 100 --replay-capacity 500 --batch-size 8 --hidden-units 32"
POPULATION = "--population 2 --num-envs 2 --warmup-steps 20 --epsilon 0.9"
ONE_PROCESS = "--loop host --num-envs 2 --warmup-steps 100 --hidden-units 32"
ROLLOUTS = "--num-envs 2 --warmup-steps 100 --hidden-units 32"
CATCH = "jax:tests.jax_toys:Catch"
COMPILED = f"{CATCH} --loop compiled --chunk-steps 100"
OFFLINE = f"{CATCH} --dataset games --hidden-units 8 --batch-size 20 --eval-every 300 --eval-episodes 2"
SEQUENCES = "--sequence-steps 4 --burn-in-steps 2 --batch-size 8"
RARELY = "--update-period-steps 50 --replay-capacity 500"
POKER = "pgx:kuhn_poker --num-envs 5 --rollout-steps 5 --hidden-units 8 --eval-every 200 --eval-episodes 2"
EXACT = [
    f"dqn breakout --exact --num-envs 2 --epsilon-end 0.5 {SMALL}",
    f"tests.toys:Chatty breakout --exact --preset legacy --update-period-steps 16 {SMALL}",
    f"prioritized ale-ram:breakout --num-envs 2 --epsilon-end 0.5 --atoms 11 --noisy {SMALL}",
    f"novelty breakout --exact --num-envs 2 --epsilon-end 0.5 {SMALL}",
    f"evolve ale-ram:breakout {POPULATION}",
    f"evolve ale-ram:breakout {POPULATION} --strategy ga --parents 1",
    f"a3c ale-ram:breakout {ONE_PROCESS} --torso plain-lstm --rollout-steps 7",
    f"async-q ale-ram:breakout {ONE_PROCESS} --target-period-steps 130",
    f"pqn ale-ram:breakout {ROLLOUTS} --rollout-steps 7",
    f"ppo {CATCH} {ONE_PROCESS} --rollout-steps 7 --torso plain-lstm --normalize --eval-every 200 --eval-episodes 2",
    f"ppo {COMPILED} {ROLLOUTS} --rollout-steps 5",
    f"dqn {COMPILED} --num-envs 2 {SMALL}",
    f"novelty {COMPILED} --num-envs 2 --bonus rnd {SMALL}",
    f"evolve {COMPILED} {POPULATION} --network linear",
    f"prioritized ale-ram:breakout --loop pipeline --chunk-steps 100 --num-envs 2 --epsilon-end 0.5 {SMALL}",
    f"bc {OFFLINE} --torso lstm --sequence-steps 4",
    f"prioritized {CATCH} {ONE_PROCESS} --network mlp --torso attention --attention-steps 4 {SEQUENCES} {SMALL}",
    f"sac {CATCH} --loop pipeline --chunk-steps 100 {ROLLOUTS} --torso gru {SEQUENCES} {RARELY}",
    f"iql {OFFLINE}",
    f"psro {POKER} --chunk-steps 100 --snapshot-steps 100 --pool-size 3",
    f"mmd {POKER} --loop host",
]
EXHAUSTIVE = [
    f"novelty ale-ram:breakout --num-envs 2 --epsilon-end 0.5 --bonus rnd {SMALL}",
    f"pqn {COMPILED} {ROLLOUTS} --rollout-steps 5 --torso plain-lstm --normalize",
    f"prioritized {COMPILED} --num-envs 2 --noisy {SMALL}",
    f"async-q {COMPILED} {ROLLOUTS} --rollout-steps 5 --target-period-steps 130",
    f"ppo ale-ram:breakout --loop pipeline --chunk-steps 100 {ROLLOUTS} --rollout-steps 5 --torso plain-lstm",
    f"bc {OFFLINE}",
]
"""Each of these learners and loops is also in the list above."""
RESTARTING = ["dqn breakout", "dqn gym:CartPole-v1", "prioritized gym:CartPole-v1", "novelty gym:CartPole-v1"]


def marked(cases, *marks):
    """Atari's frames are too large to go without XLA's optimiser."""
    brief = {case: () if case.split()[1] == "breakout" else (pytest.mark.brief,) for case in cases}
    return [pytest.param(case, marks=(*marks, *brief[case])) for case in cases]


@pytest.mark.parametrize("case", marked(EXACT) + marked(EXHAUSTIVE, pytest.mark.exhaustive))
def test_half_a_run_and_a_new_process_equal_the_whole_run(jaxcade, case):
    if "--dataset" in case:
        record("games", envs.make(CATCH, 2), Scripted(), 10)
    jaxcade(f"train {case} --log-every 100 --steps 1200 --out whole")
    jaxcade(f"train {case} --log-every 100 --steps 600 --out halves")
    finish(f"resume {Path('halves').absolute()} --steps 1200")
    games, metrics = logged("whole")
    halves = logged("halves")
    if "--eval-every" not in case:
        halves[1][5].pop("eval_score", None)  # the first half ended with an evaluation of its own
    assert halves == (games, metrics)
    assert games[-1][0] > 600 and metrics[-1]["updates"] > metrics[5]["updates"]
    for name in "weights.safetensors", "config.toml":
        assert Path("halves", name).read_bytes() == Path("whole", name).read_bytes()


@pytest.mark.parametrize("case", marked(RESTARTING))
def test_only_the_unfinished_games_restart_and_they_are_cuts(jaxcade, case):
    train = f"train {case} {SMALL} --num-envs 2 --replay-capacity 2000 --log-every 100"
    jaxcade(f"{train} --steps 600 --out run")
    games, metrics = logged("run")
    before, after = resume("run").learner.exp_handler, resume("run", steps=1200).learner
    replay, old = after.exp_handler, slice(before.size)

    assert before.size >= 598 and replay.size >= 1198
    for name in "imgs", "actions", "rewards", "terminal":
        np.testing.assert_array_equal(getattr(replay, name)[old], getattr(before, name)[old])
    last_old, first_new = np.arange(before.size, before.size + 4).reshape(2, 2)
    assert not replay._ahead[last_old].any() and not replay._back[first_new].any()
    assert replay.terminal[last_old].sum() <= sum(step == 600 for step, _, _ in games)
    assert logged("run")[0][: len(games)] == games and logged("run")[1][: len(metrics)] == metrics

    jaxcade(f"{train} --steps 1200 --out whole")
    for name in "step", "updates", "target_copies", "epsilon":
        assert [line[name] for line in logged("run")[1]] == [line[name] for line in logged("whole")[1]]


def test_a_member_whose_game_restarts_plays_again(jaxcade):
    jaxcade("train evolve gym:CartPole-v1 --population 4 --warmup-steps 20 --steps 600 --out run")
    before, after = resume("run").learner, resume("run", steps=3000).learner
    assert after.generations.judged > before.generations.judged > 0
    assert after.generations.judged > before.generations.judged + 2  # those that were open have been finished


def test_five_kills_at_random_moments_change_nothing(tmp_path, monkeypatch):
    monkeypatch.delenv("PJRT_NPROC")  # it must hold with all of XLA's threads too
    steps, _ = drill(tmp_path, kills=5)
    assert steps > 400
