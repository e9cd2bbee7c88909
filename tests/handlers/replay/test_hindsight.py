import functools

import gymnasium
import numpy as np
import pytest

from jaxcade import envs
from jaxcade.envs.checks import BrokenEnvironment
from jaxcade.handlers import HostLoop, Rollout
from jaxcade.learners import DQNLearner, NoveltyLearner, SACLearner
from tests.goal_toys import Lamps, Pointer, Stuck, Walk

pytestmark = pytest.mark.filterwarnings("ignore:.*Casting input x")
ACHIEVED, DESIRED = "achieved_goal", "desired_goal"


def played(env, steps, **settings):
    """A learner that has only stored random play, and the rollout that its replay was given."""
    learner, stored = DQNLearner.for_env(env, warmup_steps=50_000, hidden_units=8, hold_steps=1, **settings), []
    add = learner.exp_handler.add_rollout
    learner.exp_handler.add_rollout = lambda rollout: (stored.append(rollout), add(rollout))
    list(HostLoop(env, learner).run(steps))
    return learner, Rollout.join(stored)


def place(one_hot):
    return 3 + one_hot.argmax(-1)


def walks(kind):
    if kind == "vector":
        return envs.make(gymnasium.vector.SyncVectorEnv([Walk] * 3), step_penalty=0.5)
    return envs.make(Walk, 3, step_penalty=0.5, processes=int(kind == "process"))


@pytest.mark.parametrize("kind", ["copies", "vector", pytest.param("process", marks=pytest.mark.slow)])
def test_every_stored_step_has_the_environments_own_reward_and_ending(kind):
    with walks(kind) as env:
        learner, steps = played(env, 600)
    valid, is_real = steps.valid, np.arange(15) % 5 == 0
    reached, goal, action = (
        place(steps.successor[ACHIEVED])[valid],
        place(steps.observation[DESIRED])[valid],
        steps.action[valid],
    )
    np.testing.assert_allclose(steps.reward[valid], 10 * (reached == goal) - action / 4 - 0.5)
    np.testing.assert_equal(steps.terminated[valid], (reached == goal) & (goal % 2 == 0) | (action == Walk.FALL))
    np.testing.assert_equal(place(steps.successor[DESIRED])[valid], goal)
    assert learner.state.steps == valid[:, is_real].sum() and valid[:, ~is_real].sum() > 3.5 * learner.state.steps
    assert (steps.reward > 0)[:, ~is_real].mean() > 3 * (steps.reward > 0)[:, is_real].mean()


def test_returns_of_several_steps_keep_to_one_goal():
    replay = played(envs.make(Walk, 2), 800)[0].exp_handler
    batch = replay.sample(2_000, n_step=3, discount=1.0)
    goes_on = batch.discounts > 0
    goal, later_goal = (place(each[DESIRED][goes_on, -1]) for each in (batch.states, batch.next_states))
    np.testing.assert_equal(goal, later_goal)
    has_arrived = place(batch.next_states[ACHIEVED][goes_on, -1]) == goal
    assert has_arrived.any() and (goal[has_arrived] % 2).all() and (batch.returns[goes_on][has_arrived] > 9).all()
    assert not (batch.returns[goes_on][goal % 2 == 0] > 0).any()


def test_a_game_that_has_been_seen_to_end_at_its_goal_ends_at_any():
    steps = played(envs.make(functools.partial(Lamps, 3), 2), 400)[1]
    np.testing.assert_equal(steps.terminated[50:], (steps.reward == 0)[50:] & steps.valid[50:])


def test_games_that_achieve_nothing_give_their_place_to_those_that_do():
    env = envs.make(Stuck, 2)
    steps = played(env, 600)[1]
    has_moved = place(steps.observation[ACHIEVED]) != place(steps.successor[ACHIEVED])
    is_real, is_copy = np.arange(10) % 5 == 0, (np.arange(10) % 5 > 0) & steps.valid
    assert has_moved[:, is_real].mean() < 0.15 and has_moved[is_copy].mean() > 0.4 and is_copy[-100:].mean() == 0.8


def test_rewards_that_a_wrapper_has_changed_are_not_relabelled(caplog):
    env = envs.make(lambda: gymnasium.wrappers.TransformReward(Lamps(), lambda reward: 5 * reward), 2)
    assert not played(env, 200)[1].valid[:, np.arange(10) % 5 > 0].any()
    assert "needs a compute_reward of its own" in caplog.text


def test_a_rule_may_take_batches_alone_and_one_that_fails_is_named():
    class InBatches(Pointer):
        def compute_reward(self, achieved, desired, infos):
            assert len(infos) == len(achieved) and "is_success" in infos[0]
            return 1000.0 * (np.linalg.norm(achieved - desired, axis=1) < 0.15)

    def pay_by(rule):
        env = gymnasium.Wrapper(Pointer())
        env.compute_reward = rule
        return envs.make(gymnasium.wrappers.DiscretizeAction(env, 2))

    assert (played(pay_by(InBatches().compute_reward), 60)[1].reward[:, 1:] == 1000).any()
    with pytest.raises(BrokenEnvironment, match=r"compute_reward .*ZeroDivision.*--hindsight-goals 0"):
        played(pay_by(lambda *_: 1 / 0), 60)


def test_it_is_on_only_where_it_can_be():
    def goals(learner, env, **settings):
        return learner.settings_class.preset("fast", env.spec, **settings).hindsight_goals

    lamps = envs.make(Lamps)
    assert goals(DQNLearner, lamps) == goals(SACLearner, lamps) == 4
    assert not goals(DQNLearner, lamps, torso="gru") + goals(NoveltyLearner, lamps)
    assert not goals(DQNLearner, envs.make(Lamps, normalize=True))
    with pytest.raises(ValueError, match="compute_reward"):
        DQNLearner.for_env(envs.make("gym:CartPole-v1"), hindsight_goals=4)
