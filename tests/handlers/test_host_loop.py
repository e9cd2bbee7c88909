import functools

import numpy as np
import pytest
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv

from jaxcade import envs
from jaxcade.handlers import HostLoop, evaluate
from jaxcade.learners import DQNLearner
from tests.toys import Chatty, Counter


def collector(env, **changes):
    """A learner that only fills its replay."""
    return DQNLearner.for_env(env, warmup_steps=10_000, **changes)


def transitions(learner):
    batch = learner.exp_handler.sample(2000, discount=0.5)
    steps = zip(batch.states[:, -1].tolist(), batch.next_states[:, -1].tolist(), batch.discounts, strict=True)
    return {(*state, tuple(following) if discount else None) for state, following, discount in steps}


@pytest.mark.parametrize("mode", AutoresetMode)
@pytest.mark.parametrize("ending", ["terminated", "truncated"])
def test_three_episodes_of_four_steps_give_twelve_transitions(mode, ending):
    env = envs.make(SyncVectorEnv([lambda: Counter(ending=ending)], autoreset_mode=mode))
    learner = collector(env)
    episodes = [episode for progress in HostLoop(env, learner).run(13) for episode in progress.episodes]
    assert episodes == [(4, 10, 4), (8, 10, 4), (12, 10, 4)]
    assert transitions(learner) == {
        (1, episode, step, None if (step, ending) == (4, "terminated") else (1, episode, step + 1))
        for episode in (1, 2, 3)
        for step in (1, 2, 3, 4)
    }


@pytest.mark.slow
@pytest.mark.parametrize("mode", AutoresetMode)
@pytest.mark.parametrize("vector", [SyncVectorEnv, functools.partial(AsyncVectorEnv, context="spawn")])
def test_each_sampled_stack_is_the_one_that_the_actor_saw(mode, vector):
    games = [lambda: Counter(1, 2, "truncated"), lambda: Counter(2, 5, "terminated")]
    seen = set()

    class Watcher(DQNLearner):
        def act(self, memory, observation, first):
            actions, memory = super().act(memory, observation, first)
            seen.update(stack.tobytes() for stack in np.asarray(memory))
            return actions, memory

    with envs.make(vector(games, autoreset_mode=mode)) as env:
        learner = Watcher.for_env(env, warmup_steps=10_000, frame_stack=3)
        list(HostLoop(env, learner).run(60))
    stacks = {stack.tobytes() for stack in learner.exp_handler.sample(2000).states}
    assert len(stacks) > 50
    assert stacks <= seen
    assert all(following in (None, (name, episode, t + 1)) for name, episode, t, following in transitions(learner))


def test_a_second_call_continues_and_a_second_loop_cuts():
    env = envs.make(lambda: Counter(length=100))
    learner = collector(env)
    loop = HostLoop(env, learner)
    list(loop.run(3))
    list(loop.run(3))
    list(HostLoop(env, learner).run(3))
    steps = [(1, 1), (1, 2), (1, 3), (1, 4), (2, 1)]
    assert transitions(learner) == {(1, episode, t, (1, episode, t + 1)) for episode, t in steps}


def test_scores_are_raw_while_the_learner_clips():
    env = envs.make(lambda: Counter(length=2, reward={1: 4, 2: 7}.get))
    learner = collector(env, clip_rewards=True)
    loop = HostLoop(env, learner)
    progress = list(loop.run(40))
    assert list(loop.recent_scores) == [11] * 20
    assert [each.recent_score for each in progress[-2:]] == [None, 11]
    assert learner.exp_handler.rewards.max() == 1


@pytest.mark.slow
@pytest.mark.parametrize(("life_ends_return", "terminals"), [(True, 3), (False, 1)])
@pytest.mark.parametrize("learner_class", [DQNLearner, Chatty])
def test_a_game_of_three_lives_has_one_score(learner_class, life_ends_return, terminals):
    with envs.make("space_invaders") as env:
        learner = learner_class.for_env(env, warmup_steps=10_000, life_ends_return=life_ends_return, clip_rewards=False)
        loop = HostLoop(env, learner)
        [episode] = next(progress.episodes for progress in loop.run() if progress.episodes)
        list(loop.run(1))
    assert learner.exp_handler.terminal.sum() == terminals
    assert episode.score == learner.exp_handler.rewards.sum() > 0


def test_a_resumed_run_does_not_play_its_first_games_again():
    def build():
        env = envs.make("gym:CartPole-v1", 2)
        return HostLoop(env, DQNLearner.for_env(env, hidden_units=8))

    loop, heirs = build(), [build(), build()]
    opening = loop.get_state()["games"]["observation"]
    list(loop.run(10))
    for heir in heirs:
        heir.set_state(loop.get_state())
    first, second = (heir.get_state()["games"]["observation"] for heir in heirs)
    assert (first == second).all() and (first != opening).all()


class Constant:
    def prepare(self, spec, num_envs):
        return None

    def act(self, memory, observation, first):
        return np.zeros(len(first), int), None


def test_evaluation_does_not_favour_short_games():
    env = envs.make(SyncVectorEnv([lambda: Counter(length=1), lambda: Counter(length=4, ending="truncated")]))
    result = evaluate(env, Constant(), episodes=5)
    assert (result.scores, result.lengths) == ([1, 10, 1, 10, 1], [1, 4, 1, 4, 1])
    assert result.capped == [False, True, False, True, False]
    margin = 2.7764 * np.std(result.scores, ddof=1) / 5**0.5
    assert result.interval == pytest.approx((4.6 - margin, 4.6 + margin), abs=1e-3)


def test_never_firing_in_breakout_ends_at_the_cap():
    with envs.make("breakout", protocol=envs.AtariProtocol(max_frames=2000)) as env:
        result = evaluate(env, Constant(), episodes=1)
    assert (result.scores, result.capped, result.interval) == ([0], [True], None)


def test_an_environment_with_no_time_limit_is_capped():
    result = evaluate(envs.make(Counter(length=10**9)), Constant(), episodes=1)
    assert (result.lengths, result.capped) == ([27_000], [True])


def test_evaluating_in_the_training_environment_cuts_its_games():
    env = envs.make(Counter)
    learner = collector(env)
    loop = HostLoop(env, learner)
    list(loop.run(7))
    evaluate(env, Constant(), episodes=1)
    list(loop.run(12))
    assert list(loop.recent_scores) == [10] * 4
    assert all(following in (None, (1, episode, t + 1)) for _, episode, t, following in transitions(learner))


def test_evaluation_never_trains():
    env = envs.make(Counter)
    with pytest.raises(TypeError, match="DQNTester"):
        evaluate(env, collector(env))


def test_a_learner_may_ask_for_longer_rollouts():
    class Hoarder(Constant):
        rollout_steps = 3
        learn = (rollouts := []).append
        finish_updates = tuple

    list(HostLoop(envs.make(Counter, 2), Hoarder()).run(14))
    assert [rollout.reward[:, 0].tolist() for rollout in Hoarder.rollouts] == [[1, 2, 3], [4, 1, 2]]


def test_a_learn_that_the_callbacks_bypass_is_named(caplog):
    class Both(Chatty):
        def learn(self, rollout):
            super().learn(rollout)

    env = envs.make(Counter)
    HostLoop(env, Chatty.for_env(env))
    assert not caplog.text
    HostLoop(env, Both.for_env(env))
    assert "Both overrides learn, which the loop will not call" in caplog.text
