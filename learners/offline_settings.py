"""The settings and presets of the learners that study recordings."""

from dataclasses import dataclass
from typing import Any, ClassVar

from jaxcade.envs.spec import EnvSpec
from jaxcade.learners.bases.presets import LearnerSettings, fitting_network, fitting_stack
from jaxcade.learners.dqn_settings import DQNSettings
from jaxcade.networks.settings import CloningSettings, ImplicitQSettings
from jaxcade.networks.validation import redeclared


@dataclass(frozen=True, kw_only=True)
class BCSettings(LearnerSettings, CloningSettings):
    """The defaults are for Atari's frames."""

    BEYOND_ATARI: ClassVar[dict[str, Any]] = {"learning_rate": 1e-3}

    frame_stack: int = redeclared(DQNSettings, "frame_stack", 4)
    batch_size: int = redeclared(DQNSettings, "batch_size", 64)

    @classmethod
    def _preset_values(cls, name: str, environment: EnvSpec | None) -> dict[str, Any]:
        fitted: dict[str, Any] = {}
        if environment and fitting_network(environment) != "fast":
            fitted = {"network": fitting_network(environment), "hidden_units": 128}
        if environment and not environment.atari:
            fitted |= cls.BEYOND_ATARI | {"frame_stack": fitting_stack(environment)}
        return fitted


@dataclass(frozen=True, kw_only=True)
class IQLSettings(BCSettings, ImplicitQSettings):
    BEYOND_ATARI: ClassVar = BCSettings.BEYOND_ATARI | {"clip_rewards": False, "inverse_temperature": 10, "n_step": 1}

    n_step: int = redeclared(DQNSettings, "n_step", 3)
    clip_rewards: bool = redeclared(DQNSettings, "clip_rewards", True)
    life_ends_return: bool = redeclared(DQNSettings, "life_ends_return", True)
