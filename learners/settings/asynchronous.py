"""The asynchronous learners' settings and presets."""

from dataclasses import dataclass
from typing import Any, ClassVar

from jaxcade.envs.spec import EnvSpec
from jaxcade.learners.settings.dqn import DQNSettings
from jaxcade.learners.settings.on_policy import FADING_HOLDS, RolloutSettings
from jaxcade.learners.settings.presets import (
    LearnerSettings,
    RunSize,
    fitting_network,
    fitting_scaling,
    fitting_stack,
)
from jaxcade.networks.settings import ASYNCHRONOUS, NO_TORSO, ActorCriticSettings, NetworkSettings
from jaxcade.networks.types import Part
from jaxcade.networks.validation import redeclared, setting

_TORSO_ROLLOUT_STEPS = 20
_AGENT = {"discount": 0.99, "life_ends_return": True}
_PAPER = _AGENT | {
    "initializer": "lecun",
    "learning_rate": 7e-4,
    "optimizer_decay": 0.99,
    "optimizer_epsilon": 0.1,
    "max_gradient_norm": 40,
    "annealing_steps": 80_000_000,
}
_FAST = _AGENT | {
    "network": "fast",
    "layer_norm": True,
    "input_scaling": "centred",
    "initializer": "lecun",
    "optimizer": "adam",
    "optimizer_decay": 0.999,
    "optimizer_epsilon": 5e-5,
    "annealing_steps": 2_000_000,
}


@dataclass(frozen=True, kw_only=True)
class AsyncSettings(LearnerSettings, NetworkSettings):
    """The asynchronous learners' settings default to the `legacy` preset.

    A step is one decision, summed over all workers' environments.
    """

    FAST_BEYOND_ATARI: ClassVar[dict[str, Any]]
    ENVS_PER_WORKER: ClassVar[dict[str, int]] = {"fast": 8, "paper": 1, "legacy": 1}

    initializer: str = redeclared(NetworkSettings, "initializer", ASYNCHRONOUS["initializer"])
    learning_rate: float = redeclared(NetworkSettings, "learning_rate", ASYNCHRONOUS["learning_rate"])
    optimizer_decay: float = redeclared(NetworkSettings, "optimizer_decay", ASYNCHRONOUS["optimizer_decay"])
    annealing_steps: int = redeclared(RolloutSettings, "annealing_steps", 0)

    frame_stack: int = redeclared(DQNSettings, "frame_stack", 4)
    clip_rewards: bool = redeclared(DQNSettings, "clip_rewards", True)
    life_ends_return: bool = redeclared(DQNSettings, "life_ends_return", False)
    rollout_steps: int = setting(5, "Steps of each of a worker's environments in one gradient.", low=1, high=1000)
    warmup_steps: int = redeclared(RolloutSettings, "warmup_steps", 1_000)
    hold_steps: int = redeclared(DQNSettings, "hold_steps", 1)
    hold_fading_steps: int = redeclared(RolloutSettings, "hold_fading_steps", 0)

    @classmethod
    def _preset_values(cls, name: str, environment: EnvSpec | None) -> dict[str, Any]:
        values = dict(cls.PRESETS[name])
        if environment and not environment.atari and name == "fast":
            fitted = {"network": fitting_network(environment), "frame_stack": fitting_stack(environment)}
            values |= fitted | {"clip_rewards": False} | cls.FAST_BEYOND_ATARI
            values |= FADING_HOLDS if environment.controls else {}
        elif environment and not environment.atari:
            values |= fitting_scaling(environment)
        return values

    @classmethod
    def run_size(cls, usual: RunSize, preset: str, env_kind: str, changes: dict[str, Any]) -> RunSize:
        return RunSize(cls.ENVS_PER_WORKER.get(preset, 1), usual.steps * 2)


@dataclass(frozen=True, kw_only=True)
class A3CSettings(AsyncSettings, ActorCriticSettings):
    UNUSED: ClassVar = ("weight_averaging",)
    PRESETS: ClassVar = {
        "fast": _FAST
        | {
            "learning_rate": 5e-4,
            "max_gradient_norm": 2.5,
            "gae_lambda": 0.8,
            "entropy_bonus": 0.005,
            "value_weight": 0.5,
        },
        "paper": _PAPER | {"value_weight": 0.5},
        "legacy": {},
    }
    FAST_BEYOND_ATARI: ClassVar = {
        "hidden_units": 128,
        "learning_rate": 1e-3,
        "gae_lambda": 0.95,
        "entropy_bonus": 0.01,
        "value_weight": 0.1,  # unclipped returns would otherwise take the whole trunk over
        "annealing_steps": 500_000,
    }

    @classmethod
    def _values_to_suit(cls, name: str, environment: EnvSpec | None, changes: dict[str, Any]) -> dict[str, Any]:
        # A torso learns to remember only what it needs again within one rollout.
        longer = {"rollout_steps": _TORSO_ROLLOUT_STEPS} if name == "fast" and changes.get("torso") else {}
        return cls._preset_values(name, environment) | longer


@dataclass(frozen=True, kw_only=True)
class AsyncQSettings(AsyncSettings):
    PRESETS: ClassVar = {
        "fast": _FAST
        | {
            "learning_rate": 3e-4,
            "rollout_steps": 8,
            "max_gradient_norm": 100,
            "dueling": True,
            "loss": "huber",
            "target_period_steps": 1_000,
            "epsilon_end": 0.01,
            "epsilon_steps": 100_000,
        },
        "paper": _PAPER,
        "legacy": {},
    }
    FAST_BEYOND_ATARI: ClassVar = {
        "hidden_units": 128,
        "loss": "squared",
        "learning_rate": 1e-3,
        "target_period_steps": 500,
        "epsilon_steps": 20_000,
        "annealing_steps": 500_000,
        "hold_steps": 32,
    }

    FIXED: ClassVar = (*LearnerSettings.FIXED, "epsilon_end", "epsilon_steps")
    UNUSED: ClassVar = tuple(NO_TORSO)

    dueling: bool = redeclared(DQNSettings, "dueling", False)
    head: str | Part = redeclared(DQNSettings, "head", None)
    loss: str | Part = redeclared(DQNSettings, "loss", "squared")
    target: str | Part = redeclared(DQNSettings, "target", None)
    double_q: bool = redeclared(DQNSettings, "double_q", False)
    n_step: int = setting(
        1000,
        "Rewards summed before bootstrapping, at most to the rollout's end; 1 is one-step.",
        low=1,
        high=1000,
        varies=True,
    )
    target_period_steps: int = setting(10_000, "Steps between copies to every worker's target network.", low=1)
    epsilon_end: float = setting(
        0.1, "Each worker draws its final chance of a random action: this, a tenth of it or 5 times it.", low=0, high=1
    )
    epsilon_steps: int = setting(1_000_000, "Steps over which that chance falls from 1.", low=0)
