"""The settings and presets of the learners that study recordings."""

from dataclasses import dataclass
from typing import Any, ClassVar

from jaxcade.envs.spec import EnvSpec
from jaxcade.learners.settings.dqn import DQNSettings
from jaxcade.learners.settings.presets import LearnerSettings, fitting_network, fitting_stack
from jaxcade.learners.settings.ranges import Range
from jaxcade.networks.settings import NO_TORSO, CloningSettings
from jaxcade.networks.validation import redeclared, setting


@dataclass(frozen=True, kw_only=True)
class BCSettings(LearnerSettings, CloningSettings):
    """The settings of behavioural cloning have defaults for Atari's frames."""

    RANGES: ClassVar = {"discount": None, "weight_decay": Range(1e-3, 1)}
    BEYOND_ATARI: ClassVar[dict[str, Any]] = {"learning_rate": 1e-3}

    frame_stack: int = redeclared(DQNSettings, "frame_stack", 4)
    batch_size: int = redeclared(DQNSettings, "batch_size", 64)
    sequence_steps: int = redeclared(DQNSettings, "sequence_steps", 64)

    @classmethod
    def _values_for_a_torso(cls, values: dict[str, Any]) -> dict[str, Any]:
        return {"batch_size": 512}

    @classmethod
    def _preset_values(cls, name: str, environment: EnvSpec | None) -> dict[str, Any]:
        fitted: dict[str, Any] = {}
        if environment and fitting_network(environment) != "fast":
            fitted = {"network": fitting_network(environment), "hidden_units": 128}
        if environment and not environment.atari:
            fitted |= cls.BEYOND_ATARI | {"frame_stack": fitting_stack(environment)}
        return fitted


@dataclass(frozen=True, kw_only=True)
class IQLSettings(BCSettings):
    RANGES: ClassVar = {}
    UNUSED: ClassVar = *NO_TORSO, "sequence_steps"
    BEYOND_ATARI: ClassVar = BCSettings.BEYOND_ATARI | {"clip_rewards": False, "inverse_temperature": 10, "n_step": 1}

    expectile: float = setting(
        0.7, "0.5 values the recorded play; nearer 1, its best.", low=0.01, high=0.99, varies=True
    )
    inverse_temperature: float = setting(
        3.0, "An action's weight is the exponential of its advantage times this; 0 clones.", low=0, varies=True
    )
    max_weight: float = setting(100.0, "Cap on that weight.", low=1, high=1e9, varies=True)
    critic_weight: float = setting(10.0, "Weight of the values' losses, against the policy's.", low=0, varies=True)
    n_step: int = redeclared(DQNSettings, "n_step", 3)
    clip_rewards: bool = redeclared(DQNSettings, "clip_rewards", True)
    life_ends_return: bool = redeclared(DQNSettings, "life_ends_return", True)
