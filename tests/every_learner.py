"""For tests that run every algorithm, whether it learns by playing or from recordings."""

import pytest

from jaxcade.experiments.algorithms import ALGORITHMS, learner_class
from jaxcade.handlers import OfflineLoop, Recorder, evaluate
from tests.toys import Scripted

OFFLINE = [name for name in ALGORITHMS if hasattr(learner_class(name), "load_dataset")]
MULTI_AGENT = [name for name in ALGORITHMS if hasattr(learner_class(name), "plays_seats")]
ONLINE = [name for name in ALGORITHMS if name not in (*OFFLINE, *MULTI_AGENT, "grpo")]
"""Those that can learn from a single game. GRPO needs a group."""


def exhaustive_but(usual, cases):
    return [case if case in usual else pytest.param(case, marks=pytest.mark.exhaustive) for case in cases]


def record(folder, env, player, episodes):
    """Returns the recorded games' mean score."""
    with Recorder(folder, env.spec) as recorder:
        return evaluate(env, player, episodes, record=recorder.add).mean


def agreement_with_a_habit(algorithm, env, folder):
    """How often a policy that has studied two games of one action takes that action."""
    record(folder, env, Scripted(choices=[1]), 2)
    learner = learner_class(algorithm).for_env(env, network="mlp", hidden_units=8, batch_size=4)
    for _ in OfflineLoop(env, learner, folder).run(800):
        pass
    return learner.metrics()["agreement"]
