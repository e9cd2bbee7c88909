"""A `train_batch` that takes its own batch from `exp_handler` to `cnn` replaces the update."""

import numpy as np

from jaxcade import envs
from jaxcade.handlers import HostLoop
from jaxcade.learners import DQNLearner


class Sevens(DQNLearner):
    def train_batch(self):
        batch = self.exp_handler.sample(32, 1, self.discount)
        return self.cnn.update(batch._replace(returns=np.full(32, 7, np.float32), discounts=0 * batch.discounts))


class Regressed(DQNLearner):
    def train_batch(self):
        states, *_ = self.exp_handler.random_batch(32)
        return self.cnn.train(states, np.full((32, 2), 7), np.ones((32, 2)))[0]


for kind in Sevens, Regressed:
    env = envs.make("gym:CartPole-v1", 2)
    learner = kind.for_env(env, hidden_units=8, warmup_steps=100, learning_rate=0.02, update_period_steps=2)
    list(HostLoop(env, learner).run(800))
    values = learner.cnn.get_output(learner.exp_handler.sample(32).states)
    assert abs(values.mean() - 7) < 0.5
    assert np.mean(learner.get_cost_list()[-20:]) < learner.get_cost_list()[0] / 10
