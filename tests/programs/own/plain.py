"""A learner that derives from none of jaxcade's."""

import numpy as np

from jaxcade.learners import DQNSettings
from jaxcade.networks import CNN


class Plain:
    settings_class = DQNSettings
    rollout_steps = 3

    def __init__(self, *, settings):
        self.settings, self.heard = settings, 0
        self.cnn = CNN((None, 1, 4), 2, settings=settings)

    @classmethod
    def for_env(cls, env, preset, *, seed, load, **changes):
        return cls(settings=DQNSettings.preset(preset, env.spec, **changes))

    def prepare(self, spec, num_envs):
        return None

    def act(self, memory, observation, first):
        return np.ones(len(first), int), memory

    def learn(self, rollout):
        assert len(rollout.action) == 3
        self.heard += int(rollout.action.sum())

    def finish_updates(self):
        pass

    def metrics(self):
        return {"heard": self.heard}

    def save(self, file):
        self.cnn.save(file)

    def get_state(self):
        return {"heard": self.heard}

    def set_state(self, state):
        self.heard = state["heard"]
