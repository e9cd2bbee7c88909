"""The loop calls a DQN subclass's `act`, `learn`, `train_batch` and `shape_rewards`."""

import numpy as np

from jaxcade import envs
from jaxcade.handlers import HostLoop
from jaxcade.learners import DQNLearner, PrioritizedExperienceLearner

for base in DQNLearner, PrioritizedExperienceLearner:

    class Mine(base):
        heard = batches = 0

        def act(self, memory, observation, first):
            actions, memory = super().act(memory, observation, first)
            return np.ones_like(actions), memory

        def learn(self, rollout):
            self.heard += rollout.valid.sum()
            super().learn(rollout)

        def train_batch(self):
            self.batches += 1
            return super().train_batch()

        def shape_rewards(self, rollout):
            return np.asarray(super().shape_rewards(rollout)) - 5

    env = envs.make("gym:CartPole-v1", 2)
    learner = Mine.for_env(env, hidden_units=8, warmup_steps=40)
    games = [game for progress in HostLoop(env, learner).run(200) for game in progress.episodes]
    replay = learner.exp_handler
    assert learner.heard == replay.size >= 198
    assert set(replay.actions[: replay.size]) == {1} and set(replay.rewards[: replay.size]) == {-4}
    assert learner.batches == learner.metrics()["updates"] > 10
    assert games and all(game.score == game.length < 15 for game in games)
