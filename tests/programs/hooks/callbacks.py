"""A subclass that overrides legacy callbacks is driven through them by the host loop."""

from collections import Counter

import numpy as np

from jaxcade import envs
from jaxcade.handlers import HostLoop
from jaxcade.learners import DQNLearner, EvolutionLearner, NoveltyLearner, PrioritizedExperienceLearner

CHANGES = {EvolutionLearner: {"population": 2}}
calls = Counter()
for base in DQNLearner, PrioritizedExperienceLearner, NoveltyLearner, *CHANGES:

    class Legacy(base):
        def frames_processed(self, frames, action_performed, reward):
            calls["points"] += reward
            super().frames_processed(frames, action_performed, reward)

        def get_game_action(self):
            super().get_game_action()
            return 1

        def game_over(self):
            calls["games"] += 1
            super().game_over()

    calls.clear()
    env = envs.make("gym:CartPole-v1")
    learner = Legacy.for_env(env, hidden_units=8, warmup_steps=16, **CHANGES.get(base, {}))
    games = [game for progress in HostLoop(env, learner).run(120) for game in progress.episodes]
    assert calls == {"points": 120, "games": len(games)}, base
    assert max(game.length for game in games) < 13, base  # always pushing right soon topples the pole
    assert learner.metrics()["updates"] > 0, base


class Biased(DQNLearner):
    def get_action(self, processed_screens):
        return super().get_action(processed_screens) + np.array([0, 1e6])


learner = Biased.for_env(env, hidden_units=8, epsilon_start=0, epsilon_end=0)
list(HostLoop(env, learner).run(50))
assert set(learner.exp_handler.actions[: learner.exp_handler.size]) == {1}
