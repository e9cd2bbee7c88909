"""Animal-AI's 2019 classes and a Gymnasium environment, over the Unity player or the JAX arena."""

from typing import TYPE_CHECKING

import lazy_loader

if TYPE_CHECKING:
    from jaxcade.envs.animalai.actions import ActionFlattener
    from jaxcade.envs.animalai.brains import UnityEnvironment
    from jaxcade.envs.animalai.gym_2019 import AnimalAIEnv, AnimalAIWrapper
    from jaxcade.envs.animalai.gymnasium_env import GymnasiumEnv
    from jaxcade.envs.animalai.player import UnityGymException
    from jaxcade.envs.animalai.tricks import HalfTurn, RewardScale, StepPenalty
    from jaxcade.envs.arena.config import ArenaConfig

__all__ = [
    "ActionFlattener",
    "AnimalAIEnv",
    "AnimalAIWrapper",
    "ArenaConfig",
    "GymnasiumEnv",
    "HalfTurn",
    "RewardScale",
    "StepPenalty",
    "UnityEnvironment",
    "UnityGymException",
]

# Loaded on first use, so that `messages` can be imported without waiting for JAX.
__getattr__, __dir__, _ = lazy_loader.attach(
    __name__,
    submod_attrs={
        "actions": ["ActionFlattener"],
        "brains": ["ArenaConfig", "UnityEnvironment"],
        "gym_2019": ["AnimalAIEnv", "AnimalAIWrapper"],
        "gymnasium_env": ["GymnasiumEnv"],
        "player": ["UnityGymException"],
        "tricks": ["HalfTurn", "RewardScale", "StepPenalty"],
    },
)
