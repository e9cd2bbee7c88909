"""The learners, one file each."""

from typing import TYPE_CHECKING

import lazy_loader

from jaxcade.aliases import alias
from jaxcade.networks.validation import setting

if TYPE_CHECKING:
    from jaxcade.learners.a3c import AsyncA3CLearner
    from jaxcade.learners.async_settings import A3CSettings, AsyncQSettings
    from jaxcade.learners.async_target import AsyncTargetLearner
    from jaxcade.learners.bases.base import learner
    from jaxcade.learners.bc import BCLearner
    from jaxcade.learners.dqn import DQNLearner
    from jaxcade.learners.dqn_settings import DQNSettings
    from jaxcade.learners.evolution import EvolutionLearner
    from jaxcade.learners.evolution_settings import EvolutionSettings
    from jaxcade.learners.evolved import evolvedLearner
    from jaxcade.learners.iql import IQLLearner
    from jaxcade.learners.novelty import NoveltyLearner
    from jaxcade.learners.novelty_settings import NoveltySettings
    from jaxcade.learners.offline_settings import BCSettings, IQLSettings
    from jaxcade.learners.on_policy_settings import PPOSettings, PQNSettings
    from jaxcade.learners.policy_tester import PolicyTester
    from jaxcade.learners.ppo import PPOLearner
    from jaxcade.learners.pqn import PQNLearner
    from jaxcade.learners.prioritized import PrioritizedExperienceLearner
    from jaxcade.learners.prioritized_settings import PrioritizedSettings
    from jaxcade.learners.tester import DQNTester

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

alias(__name__)
