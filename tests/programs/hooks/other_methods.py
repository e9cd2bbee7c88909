"""The host loop calls `act`, `learn` and `shape_rewards` of the learners that have no replay."""

from collections import Counter

import numpy as np

from jaxcade import envs
from jaxcade.handlers import HostLoop
from jaxcade.learners import AsyncA3CLearner, AsyncTargetLearner, EvolutionLearner, PPOLearner, PQNLearner


def trained(kind, **changes):
    env = envs.make("gym:CartPole-v1", 2)
    learner = kind.for_env(env, hidden_units=8, warmup_steps=16, **changes)
    list(HostLoop(env, learner).run(320))
    assert learner.metrics()["updates"] > 0
    return learner.cnn.get_parameters()


def same(one, other):
    return all(np.allclose(mine, theirs, atol=1e-5) for mine, theirs in zip(one, other, strict=True))


calls = Counter()
for base in PPOLearner, PQNLearner, AsyncA3CLearner, AsyncTargetLearner, EvolutionLearner:

    class Listener(base):
        def act(self, memory, observation, first):
            calls["acted"] += len(first)
            return super().act(memory, observation, first)

        def learn(self, rollout):
            calls["learned"] += rollout.valid.sum()
            super().learn(rollout)

    class Gloomy(base):
        def shape_rewards(self, rollout):
            return -np.asarray(super().shape_rewards(rollout))

    calls.clear()
    changes = {"population": 2} if base is EvolutionLearner else {"rollout_steps": 8}
    weights = trained(base, **changes)
    assert same(trained(Listener, **changes), weights), base
    assert calls == {"acted": 320, "learned": 320}, base
    assert base is EvolutionLearner or not same(trained(Gloomy, **changes), weights), base
