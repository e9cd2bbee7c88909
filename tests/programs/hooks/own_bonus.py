"""Any object with `visit`, `get_state` and `set_state` is a bonus, also beside prioritized replay."""

from dataclasses import dataclass

import numpy as np

from jaxcade import envs
from jaxcade.handlers import HostLoop
from jaxcade.learners import NoveltyLearner, NoveltySettings, PrioritizedExperienceLearner, PrioritizedSettings


class Half:
    seen = 0

    def visit(self, frames):
        self.seen += len(frames)
        return np.full(len(frames), 0.5)

    def get_state(self):
        return {"seen": self.seen}

    def set_state(self, state):
        self.seen = state["seen"]


@dataclass(frozen=True, kw_only=True)
class BothSettings(NoveltySettings, PrioritizedSettings):
    pass


class Both(NoveltyLearner, PrioritizedExperienceLearner):
    settings_class = BothSettings


for kind in NoveltyLearner, Both:
    env = envs.make("gym:CartPole-v1", 2)
    learner, twin = (kind.for_env(env, hidden_units=8, warmup_steps=40, bonus_scale=4) for _ in range(2))
    learner.bonus, twin.bonus = Half(), Half()
    list(HostLoop(env, learner).run(200))
    replay = learner.exp_handler
    assert learner.bonus.seen == replay.size >= 198 and set(replay.rewards[: replay.size]) == {3}
    assert learner.metrics()["bonus"] == 2 and learner.metrics()["updates"] > 0
    twin.set_state(learner.get_state())
    assert twin.bonus.seen == learner.bonus.seen

assert "beta" in learner.metrics() and len(set(replay.tree.priorities[: replay.size])) > 20
