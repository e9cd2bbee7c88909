"""The learners, one file each."""

from typing import TYPE_CHECKING

import lazy_loader

if TYPE_CHECKING:
    from learners.base import learner
    from learners.dqn import DQNLearner
    from learners.dqn_settings import DQNSettings
    from learners.tester import DQNTester

__all__ = ["DQNLearner", "DQNSettings", "DQNTester", "learner"]

# Loaded on first use, so that the command line can read settings without waiting for JAX.
__getattr__, __dir__, _ = lazy_loader.attach(
    __name__,
    submod_attrs={
        "base": ["learner"],
        "dqn": ["DQNLearner"],
        "dqn_settings": ["DQNSettings"],
        "tester": ["DQNTester"],
    },
)
