"""`accumulate` decides an asynchronous learner's gradients, and the figures that are logged."""

import envs
import numpy as np
from handlers import HostLoop
from learners import AsyncA3CLearner, AsyncTargetLearner

for base in AsyncA3CLearner, AsyncTargetLearner:

    class Frozen(base):
        def accumulate(self, segment):
            figures = super().accumulate(segment)
            assert any(np.any(each) for each in self.cnn.get_gradients())
            self.cnn.accumulated_grads = [np.zeros_like(each) for each in self.cnn.get_gradients()]
            return figures | {"paid": float(segment.reward.sum())}

    env = envs.make("gym:CartPole-v1", 2)
    learner = Frozen.for_env(env, hidden_units=8, warmup_steps=16, rollout_steps=8, input_scaling="centred")
    before = learner.cnn.get_parameters()
    list(HostLoop(env, learner).run(160))
    assert learner.metrics()["updates"] > 0 and learner.metrics()["paid"] == 16
    np.testing.assert_equal(learner.cnn.get_parameters(), before)
