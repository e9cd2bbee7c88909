"""`as_learned`, `sample` and IQL's `shape_rewards` decide what is learned from recorded games."""

import numpy as np

from jaxcade import envs
from jaxcade.handlers import OfflineLoop, Recorder, evaluate
from jaxcade.learners import BCLearner, IQLLearner, PolicyTester


def studied(kind):
    learner = kind.for_env(env, hidden_units=8, batch_size=16, learning_rate=0.02)
    list(OfflineLoop(env, learner, "games").run(1_600))
    return learner


def taken_actions(learner):
    actions = set()
    tester = PolicyTester(1, 2, learner.cnn, greedy=True)
    evaluate(env, tester, 2, record=lambda rollout, *_: actions.update(rollout.action.ravel().tolist()))
    return actions


class Doubled(IQLLearner):
    def shape_rewards(self, rollout):
        return 2 * super().shape_rewards(rollout)


env = envs.make("gym:CartPole-v1", 2)
with Recorder("games", env.spec) as recorder:
    evaluate(env, PolicyTester(1, 2, BCLearner.for_env(env, hidden_units=8).cnn, 1, seed=0), 8, record=recorder.add)

for base in BCLearner, IQLLearner:

    class Right(base):
        def as_learned(self, game):
            return super().as_learned(game)._replace(action=np.ones_like(game.action))

    class Left(base):
        def sample(self):
            batch = super().sample()
            return batch._replace(actions=np.zeros_like(batch.actions))

    assert taken_actions(studied(Right)) == {1} and taken_actions(studied(Left)) == {0}

assert studied(Doubled).exp_handler.rewards.max() == 2
