"""The learners, one file each."""

from typing import TYPE_CHECKING

import lazy_loader

from networks.validation import setting

if TYPE_CHECKING:
    from learners.a3c import AsyncA3CLearner
    from learners.async_settings import A3CSettings, AsyncQSettings
    from learners.async_target import AsyncTargetLearner
    from learners.bases.base import learner
    from learners.bc import BCLearner
    from learners.dqn import DQNLearner
    from learners.dqn_settings import DQNSettings
    from learners.evolution import EvolutionLearner
    from learners.evolution_settings import EvolutionSettings
    from learners.evolved import evolvedLearner
    from learners.iql import IQLLearner
    from learners.novelty import NoveltyLearner
    from learners.novelty_settings import NoveltySettings
    from learners.offline_settings import BCSettings, IQLSettings
    from learners.on_policy_settings import PPOSettings, PQNSettings
    from learners.policy_tester import PolicyTester
    from learners.ppo import PPOLearner
    from learners.pqn import PQNLearner
    from learners.prioritized import PrioritizedExperienceLearner
    from learners.prioritized_settings import PrioritizedSettings
    from learners.tester import DQNTester

__all__ = [
    "A3CSettings",
    "AsyncA3CLearner",
    "AsyncQSettings",
    "AsyncTargetLearner",
    "BCLearner",
    "BCSettings",
    "DQNLearner",
    "DQNSettings",
    "DQNTester",
    "EvolutionLearner",
    "EvolutionSettings",
    "IQLLearner",
    "IQLSettings",
    "NoveltyLearner",
    "NoveltySettings",
    "PPOLearner",
    "PPOSettings",
    "PQNLearner",
    "PQNSettings",
    "PolicyTester",
    "PrioritizedExperienceLearner",
    "PrioritizedSettings",
    "evolvedLearner",
    "learner",
    "setting",
]

# Loaded on first use, so that the command line can read settings without waiting for JAX.
__getattr__, __dir__, _ = lazy_loader.attach(
    __name__,
    submod_attrs={
        "a3c": ["AsyncA3CLearner"],
        "async_settings": ["A3CSettings", "AsyncQSettings"],
        "async_target": ["AsyncTargetLearner"],
        "bases.base": ["learner"],
        "bc": ["BCLearner"],
        "dqn": ["DQNLearner"],
        "dqn_settings": ["DQNSettings"],
        "evolution": ["EvolutionLearner"],
        "evolution_settings": ["EvolutionSettings"],
        "evolved": ["evolvedLearner"],
        "iql": ["IQLLearner"],
        "novelty": ["NoveltyLearner"],
        "novelty_settings": ["NoveltySettings"],
        "offline_settings": ["BCSettings", "IQLSettings"],
        "on_policy_settings": ["PPOSettings", "PQNSettings"],
        "policy_tester": ["PolicyTester"],
        "ppo": ["PPOLearner"],
        "pqn": ["PQNLearner"],
        "prioritized": ["PrioritizedExperienceLearner"],
        "prioritized_settings": ["PrioritizedSettings"],
        "tester": ["DQNTester"],
    },
)
