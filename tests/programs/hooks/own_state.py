"""A subclass that extends `get_state` and `set_state` is saved and restored whole."""

import numpy as np

from jaxcade import envs
from jaxcade.handlers import HostLoop, StateFolder
from jaxcade.learners import DQNLearner, PPOLearner

for base in DQNLearner, PPOLearner:

    class Counting(base):
        visits = 0

        def get_state(self):
            return super().get_state() | {"visits": self.visits}

        def set_state(self, state):
            super().set_state(state)
            self.visits = state["visits"]

    env = envs.make("gym:CartPole-v1", 2)
    learner, twin = (Counting.for_env(env, seed=seed, hidden_units=8, warmup_steps=40) for seed in (0, 1))
    list(HostLoop(env, learner).run(300))
    learner.visits = 7
    with StateFolder(base.__name__) as states:
        states.save(learner=learner)
        assert states.restore(learner=twin)
    assert twin.visits == 7 and twin.metrics() == learner.metrics() and twin.metrics()["updates"] > 0
    np.testing.assert_equal(twin.cnn.get_parameters(), learner.cnn.get_parameters())
