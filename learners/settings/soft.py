"""The settings and presets of SAC and REPPO."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from jaxcade.envs.spec import EnvSpec
from jaxcade.learners.settings.dqn import DQNSettings
from jaxcade.learners.settings.on_policy import FADING_HOLDS, RolloutSettings
from jaxcade.learners.settings.presets import (
    FOR_ANY_ACTIONS,
    LearnerSettings,
    RunSize,
    check_replay,
    fitting_network,
    fitting_stack,
    step_bytes,
)
from jaxcade.learners.settings.ranges import Range
from jaxcade.networks.settings import NO_TORSO, ActorSettings
from jaxcade.networks.types import Part
from jaxcade.networks.validation import Settings, redeclared, setting

_REPLAY_BYTES = 1e9


@dataclass(frozen=True, kw_only=True)
class ActorLearnerSettings(LearnerSettings, ActorSettings):
    """These settings serve a learner whose weights hold a policy alone. The defaults are for vectors."""

    FIXED: ClassVar = (*LearnerSettings.FIXED, "first_temperature", "replay", "replay_capacity", "batch_norm")
    FROM_VECTORS: ClassVar[dict[str, Any]] = {}
    FROM_PIXELS: ClassVar[dict[str, Any]]

    learning_rate: float = redeclared(ActorSettings, "learning_rate", 1e-3)
    frame_stack: int = redeclared(DQNSettings, "frame_stack", 1)
    clip_rewards: bool = redeclared(DQNSettings, "clip_rewards", False)
    life_ends_return: bool = redeclared(DQNSettings, "life_ends_return", True)
    batch_size: int = redeclared(DQNSettings, "batch_size", 256)
    warmup_steps: int = redeclared(RolloutSettings, "warmup_steps", 1_000)
    hold_steps: int = redeclared(DQNSettings, "hold_steps", 1)
    hold_fading_steps: int = redeclared(RolloutSettings, "hold_fading_steps", 0)

    @classmethod
    def _preset_values(cls, name: str, environment: EnvSpec | None) -> dict[str, Any]:
        if environment is None:
            return {}
        if environment.controls and environment.controls.choices:
            raise ValueError(
                f"this learner takes continuous actions or an index, and {environment.id or 'this'} has "
                f"{environment.controls}. These learners can play it: {FOR_ANY_ACTIONS}"
            )
        network, is_atari = fitting_network(environment), bool(environment.atari)
        fitted = {
            "network": network,
            "frame_stack": 4 if is_atari else fitting_stack(environment),
            "clip_rewards": is_atari,
        }
        return fitted | (cls.FROM_VECTORS if network == "mlp" else cls.FROM_PIXELS)


@dataclass(frozen=True, kw_only=True)
class OffPolicySettings(ActorLearnerSettings):
    """These settings serve an actor and its critics that learn from replay."""

    FROM_PIXELS: ClassVar = {
        "hidden_units": 256,
        "layer_norm": True,
        "batch_size": 64,
        "update_period_steps": 8,
        "learning_rate": 5e-4,
        "n_step": 3,
        "target_rate": 0.02,
    }

    hidden_units: int = redeclared(ActorSettings, "hidden_units", 128)
    layer_norm: bool = redeclared(ActorSettings, "layer_norm", False)
    replay: str | Part = redeclared(DQNSettings, "replay", None)
    replay_capacity: int = redeclared(DQNSettings, "replay_capacity", 1_000_000)
    hindsight_goals: int = redeclared(DQNSettings, "hindsight_goals", 0)
    update_period_steps: int = redeclared(DQNSettings, "update_period_steps", 2)
    sequence_steps: int = redeclared(DQNSettings, "sequence_steps", 16)
    burn_in_steps: int = redeclared(DQNSettings, "burn_in_steps", 8)
    n_step: int = redeclared(DQNSettings, "n_step", 1)
    target_rate: float = setting(
        0.01, "How far each update moves the target critics to the trained ones.", low=1e-6, high=1, varies=True
    )

    @property
    def longest_window(self) -> int:
        return self.largest("n_step")

    @classmethod
    def _preset_values(cls, name: str, environment: EnvSpec | None) -> dict[str, Any]:
        fitting = _REPLAY_BYTES // max(1, step_bytes(environment) if environment else 0)
        capacity = int(np.clip(fitting, 2_000, cls.replay_capacity))
        return super()._preset_values(name, environment) | {"replay_capacity": capacity}

    def __post_init__(self) -> None:
        super().__post_init__()
        check_replay(self)


@dataclass(frozen=True, kw_only=True)
class TemperatureSettings(Settings):
    """These settings serve a learner that counts its policy's entropy as a reward."""

    first_temperature: float = setting(
        0.1, "What a nat of entropy is worth at first, in the reward that is learned from.", low=1e-6, high=1e3
    )
    temperature_rate: float = setting(1e-3, "The step size of its logarithm; 0 keeps it.", low=0, high=1, varies=True)
    entropy_per_control: float = setting(
        -1.0, "The entropy to aim at, for each continuous number.", low=-100, high=0.69, varies=True
    )
    entropy_share: float = setting(
        0.2, "The same where actions are indices, as a share of random play's.", low=0, high=1, varies=True
    )


@dataclass(frozen=True, kw_only=True)
class SACSettings(OffPolicySettings, TemperatureSettings):
    RANGES: ClassVar = {"entropy_per_control": Range(-2, 0.3, "linear")}
    FROM_VECTORS: ClassVar = {
        "batch_norm": True,
        "batch_size": 128,
        "critic_batches": 2,
        "n_step": 3,
        "entropy_per_control": -0.5,
        "first_temperature": 0.2,
        "warmup_steps": 5_000,
    }

    batch_norm: bool = setting(False, "Normalise the critics' layers over each batch, and hold their kernels' length.")
    critic_batches: int = setting(1, "Batches that the critics learn from in each update of the actor.", low=1, high=16)

    @classmethod
    def _preset_values(cls, name: str, environment: EnvSpec | None) -> dict[str, Any]:
        values = super()._preset_values(name, environment)
        if environment is None or environment.atari:
            return values
        # A body with many joints only topples if one is held, and the replay never forgets how to get on from there.
        controls = environment.controls.size if environment.controls else 1
        return values | {"hold_steps": max(1, FADING_HOLDS["hold_steps"] // controls**2), "hold_fading_steps": 10_000}

    @classmethod
    def _values_for_a_torso(cls, values: dict[str, Any]) -> dict[str, Any]:
        """Returns the values for a torso, with half as many updates, since three torsos are unrolled for each."""
        values = cls().values() | values
        period = 2 * values["update_period_steps"]
        plain = {"batch_norm": False, "critic_batches": 1, "warmup_steps": cls.warmup_steps}
        return plain | {"hidden_units": 128, "layer_norm": True, "batch_size": 256, "update_period_steps": period}

    @classmethod
    def run_size(cls, usual: RunSize, preset: str, env_kind: str, changes: dict[str, Any]) -> RunSize:
        """Returns the usual size of a run, but with four copies of an environment of the kind "other".

        With fewer copies more games end within the same steps, so the learner sees their starts more often.
        """
        return usual._replace(num_envs=4) if env_kind == "other" else usual


@dataclass(frozen=True, kw_only=True)
class REPPOSettings(ActorLearnerSettings, TemperatureSettings):
    UNUSED: ClassVar = tuple(NO_TORSO)
    FROM_PIXELS: ClassVar = {"batch_size": 64, "epochs": 2, "learning_rate": 5e-4, "hidden_units": 256}

    hidden_units: int = redeclared(ActorSettings, "hidden_units", 128)
    max_gradient_norm: float = redeclared(ActorSettings, "max_gradient_norm", 0.5)
    batch_size: int = redeclared(RolloutSettings, "batch_size", 128)
    rollout_steps: int = redeclared(RolloutSettings, "rollout_steps", 64)
    epochs: int = redeclared(RolloutSettings, "epochs", 8)
    gae_lambda: float = redeclared(RolloutSettings, "gae_lambda", 0.9)
    annealing_steps: int = redeclared(RolloutSettings, "annealing_steps", 1_000_000)
    temperature_rate: float = redeclared(TemperatureSettings, "temperature_rate", 3e-3)
    entropy_per_control: float = redeclared(TemperatureSettings, "entropy_per_control", -0.5)

    max_divergence: float = setting(
        0.1, "How far the policy may move in a state from the one that played, in nats.", low=1e-6, varies=True
    )
    auxiliary_weight: float = setting(
        1.0,
        "Weight of the critic's loss in foreseeing its own next features, for continuous actions.",
        low=0,
        varies=True,
    )

    @classmethod
    def _preset_values(cls, name: str, environment: EnvSpec | None) -> dict[str, Any]:
        holds = {} if environment is None or environment.atari else FADING_HOLDS | {"hold_fading_steps": 20_000}
        return super()._preset_values(name, environment) | holds

    @classmethod
    def run_size(cls, usual: RunSize, preset: str, env_kind: str, changes: dict[str, Any]) -> RunSize:
        return RunSize(16, max(usual.steps, 300_000))
