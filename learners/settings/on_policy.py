"""The settings and presets of PQN, PPO, PuPO and GRPO."""

import math
from dataclasses import dataclass
from typing import Any, ClassVar

from jaxcade.envs.spec import EnvSpec
from jaxcade.learners.settings.dqn import DQNSettings
from jaxcade.learners.settings.presets import (
    MOST_BOARD_CELLS,
    LearnerSettings,
    RunSize,
    check_holds,
    fitting_network,
    fitting_stack,
    large_run,
)
from jaxcade.networks.settings import ActorCriticSettings, LanguageSettings, ModernSettings, RecurrentQSettings
from jaxcade.networks.types import LAST_SCHEDULED_STEP, Part
from jaxcade.networks.validation import redeclared, setting

MAX_ROLLOUT_STEPS = 4096
_TORSO_ROLLOUT_STEPS = 64
_CHEAP_STEPS = {"network": "mlp", "hidden_units": 128, "batch_size": 256, "learning_rate": 1e-3}
_SHARED: dict[str, dict[str, Any]] = {
    "frames": {"annealing_steps": 1_500_000},
    "objects": _CHEAP_STEPS | {"frame_stack": 2, "warmup_steps": 20_000, "annealing_steps": 10_000_000},
    "board": _CHEAP_STEPS | {"annealing_steps": 5_000_000},
    "symbols": {"hidden_units": 128, "batch_size": 256, "learning_rate": 2e-3, "annealing_steps": 2_000_000},
    "vector": {"hidden_units": 64, "batch_size": 128, "learning_rate": 2e-3, "annealing_steps": 500_000},
    "control": {"hidden_units": 128, "batch_size": 256, "learning_rate": 7e-4, "annealing_steps": 1_000_000},
    "arena": {"hidden_units": 128, "warmup_steps": 4_000, "annealing_steps": 4_500_000},
}
_ON_ATARI = {
    "network": "pooled",
    "learning_rate": 7e-4,
    "gae_lambda": 0.75,
    "horizon_steps": 1_000_000,
    "first_discount": 0.97,
}
FADING_HOLDS = {"hold_steps": 32, "hold_fading_steps": 30_000}
"""These holds fade: held noise finds distant rewards, but it biases a policy's gradient, so it must not last."""
_PPO_ON_VECTORS = FADING_HOLDS | {"weight_averaging": 0.999}
_ARENA_DISCOUNT = 0.993
"""This discount applies to each of the arena's steps, of which a decision may last several."""
_WITH_A_MODEL = {
    "input_scaling": "none",
    "frame_stack": 1,
    "clip_rewards": False,
    "epochs": 1,
    "batch_size": 32,
    "learning_rate": 3e-4,
    "max_gradient_norm": 1,
    "entropy_bonus": 0.01,
}
_OF_OUR_NETWORKS = "network", "hidden_units", "layer_norm", "torso", "separate_value", "initializer"
_RUN_OF_A_MODEL = RunSize(16, 20_000)
_LONG_RUNS = {"cheap": RunSize(64, 5_000_000), "arena": RunSize(32, 5_000_000)}


def _shows_atari(environment: EnvSpec | None) -> bool:
    """Returns whether the environment shows Atari's frames or its RAM, as opposed to a list of its objects."""
    return environment is None or bool(environment.atari and environment.atari.screen != "objects")


@dataclass(frozen=True, kw_only=True)
class RolloutSettings(LearnerSettings, ModernSettings):
    """The on-policy settings have defaults for Atari's frames. A step is one decision, summed over environments."""

    FIXED: ClassVar = (*LearnerSettings.FIXED, "loss")  # it names the figures in the state
    PRESETS: ClassVar = {"fast": {}, "large": {}}
    FAST: ClassVar[dict[str, dict[str, Any]]]
    """These are the `fast` preset's own values for each kind of observation. "atari" comes on top of "frames"."""
    ENVS_ON_ATARI: ClassVar = 16

    gae_lambda: float = redeclared(ActorCriticSettings, "gae_lambda", 0.9)
    loss: str | Part = setting(None, "MODULE:NAME of a loss of your own.", or_object=True)
    epochs: int = setting(2, "Passes over each rollout.", low=1, high=100)
    batch_size: int = setting(64, "Steps in each update, up to a whole rollout's.", low=1)
    warmup_steps: int = setting(
        1_000, "Steps that centred input scaling is fitted to, before learning.", low=1, high=LAST_SCHEDULED_STEP
    )
    annealing_steps: int = setting(
        0, "Steps over which the learning rate falls to a tenth; 0 keeps it.", low=0, high=LAST_SCHEDULED_STEP
    )
    horizon_steps: int = setting(
        0, "Steps over which discount rises to its value from the next; 0 for none.", low=0, high=LAST_SCHEDULED_STEP
    )
    first_discount: float = redeclared(DQNSettings, "first_discount", 1.0)

    frame_stack: int = redeclared(DQNSettings, "frame_stack", 4)
    clip_rewards: bool = redeclared(DQNSettings, "clip_rewards", True)
    life_ends_return: bool = redeclared(DQNSettings, "life_ends_return", True)
    hold_steps: int = redeclared(DQNSettings, "hold_steps", 1)
    hold_fading_steps: int = setting(
        0, "Steps over which hold_steps falls to 1; 0 keeps it.", low=0, high=LAST_SCHEDULED_STEP
    )
    rollout_steps: int = setting(32, "Steps of each environment in one rollout.", low=1, high=MAX_ROLLOUT_STEPS)

    @classmethod
    def _preset_values(cls, name: str, environment: EnvSpec | None) -> dict[str, Any]:
        kind = "frames"
        fitted: dict[str, Any] = {}
        if environment and environment.atari:
            kind = "objects" if environment.atari.screen == "objects" else "frames"
        elif environment:
            network, cells = fitting_network(environment), sum(math.prod(part.shape) for part in environment.parts)
            kind = "vector" if network == "mlp" else "board" if cells <= MOST_BOARD_CELLS else "frames"
            fitted = {"network": network, "frame_stack": fitting_stack(environment), "clip_rewards": False}
            kind = "symbols" if network == "symbols" else kind
            kind = "control" if kind == "vector" and environment.controls else kind
            if environment.arena:
                kind, fitted["discount"] = "arena", round(_ARENA_DISCOUNT**environment.arena.action_repeat, 3)
        fast = fitted | _SHARED[kind] | cls.FAST["any"] | cls.FAST.get(kind, {})
        if _shows_atari(environment):
            fast |= cls.FAST.get("atari", {})
        if (
            environment
            and environment.controls
            and not environment.controls.choices
            and "entropy_bonus" in cls.declared()
        ):
            fast["entropy_bonus"] = 0.0  # a deviation could grow without end
        return fast | cls._scaled_up(fast) if name == "large" else fast

    @classmethod
    def _values_for_a_torso(cls, values: dict[str, Any]) -> dict[str, Any]:
        """Returns longer rollouts, larger batches, more epochs and slower annealing, for a torso.

        A torso learns to keep only what it needs again within a rollout, and a batch should have several rollouts.
        """
        values = cls().values() | values
        least = {"rollout_steps": _TORSO_ROLLOUT_STEPS, "batch_size": 4 * _TORSO_ROLLOUT_STEPS, "epochs": 4}
        return {name: max(values[name], least[name]) for name in least} | {
            "annealing_steps": 3 * values["annealing_steps"]
        }

    @classmethod
    def _scaled_up(cls, fast: dict[str, Any]) -> dict[str, Any]:
        factors = {"hidden_units": 2, "batch_size": 4, "warmup_steps": 4, "annealing_steps": 10, "epsilon_steps": 4}
        values = cls().values() | fast
        wider = {"network": "wide"} if values["network"] in ("fast", "pooled") else {}
        return {name: values[name] * factor for name, factor in factors.items() if name in values} | wider

    @classmethod
    def run_size(cls, usual: RunSize, preset: str, env_kind: str, changes: dict[str, Any]) -> RunSize:
        size = _LONG_RUNS.get(env_kind, RunSize(cls.ENVS_ON_ATARI if env_kind == "atari" else 16, usual.steps))
        large = large_run(10 * size.steps)
        return large._replace(num_envs=max(large.num_envs, size.num_envs)) if preset == "large" else size


@dataclass(frozen=True, kw_only=True)
class PQNSettings(RolloutSettings, RecurrentQSettings):
    epsilon_start: float = redeclared(DQNSettings, "epsilon_start", 1.0)
    epsilon_end: float = redeclared(DQNSettings, "epsilon_end", 0.005)
    epsilon_steps: int = setting(60_000, "Steps from the one to the other.", low=1, high=LAST_SCHEDULED_STEP)
    epsilon: float | None = redeclared(DQNSettings, "epsilon", None)
    exploration: str | Part = redeclared(DQNSettings, "exploration", None)
    action_gap: float = redeclared(DQNSettings, "action_gap", 0.0)

    def __post_init__(self) -> None:
        super().__post_init__()
        check_holds(self)

    FAST: ClassVar = {
        "any": {"dueling": True, "gae_lambda": 0.85, "max_gradient_norm": 10},
        "frames": {"batch_size": 32, "learning_rate": 3e-4},
        "atari": _ON_ATARI
        | {"weight_averaging": 0.99, "action_gap": 0.5, "epsilon_steps": 100_000, "epsilon_end": 0.01},
        "objects": {"epsilon_steps": 500_000},
        "board": {"epsilon_steps": 300_000},
        "vector": {"epsilon_steps": 30_000, "epsilon_end": 0.02, "hold_steps": 32},
        "arena": {"batch_size": 128, "learning_rate": 5e-4, "epsilon_steps": 100_000, "epsilon_end": 0.03},
    }

    @classmethod
    def _values_for_a_torso(cls, values: dict[str, Any]) -> dict[str, Any]:
        """Returns the values for a torso, whose errors feed on each other unless returns are long and steps small."""
        steadier = {"gae_lambda": 0.95, "learning_rate": 7e-4, "weight_averaging": 0.99}
        return super()._values_for_a_torso(values) | (steadier if values.get("network") == "mlp" else {})


@dataclass(frozen=True, kw_only=True)
class PPOSettings(RolloutSettings, LanguageSettings):
    FIXED: ClassVar = (*RolloutSettings.FIXED, *LanguageSettings.OF_THE_MODEL)
    WITH_A_MODEL: ClassVar[dict[str, Any]] = {"rollout_steps": 8, "gae_lambda": 0.9, "value_weight": 0.5}

    hold_power: float = setting(1.0, "One hold in k to this power lasts k steps or more.", low=0.1, high=10)
    clip_range: float = setting(
        0.2, "How far an action's chance may move from its played one.", low=1e-6, high=1, varies=True
    )

    FAST: ClassVar = {
        "any": {"max_gradient_norm": 0.5, "value_weight": 0.5},
        "frames": {"learning_rate": 5e-4},
        "atari": _ON_ATARI | {"rollout_steps": 16, "value_weight": 2, "entropy_bonus": 0.003},
        "objects": {
            "network": "fourier",
            "value_weight": 20,
            "entropy_bonus": 0.02,
            "discount": 0.98,
            "gae_lambda": 0.8,
        },
        "board": {"entropy_bonus": 0.1},  # with less it settles on the first fair route through a fixed game
        # It is the value that first learns what a text refers to, and a near horizon makes that plain.
        "symbols": {
            "value_weight": 10,
            "gae_lambda": 0.7,
            "entropy_bonus": 0.03,
            "first_discount": 0.9,
            "horizon_steps": 1_000_000,
        },
        "vector": _PPO_ON_VECTORS
        | {"separate_value": True, "gae_lambda": 0.85, "entropy_bonus": 0.02, "hold_power": 0.5},
        "control": _PPO_ON_VECTORS | {"rollout_steps": 128, "epochs": 5, "gae_lambda": 0.92},
        "arena": {
            "torso": "plain-lstm",
            "batch_size": 256,
            "learning_rate": 7e-4,
            "value_weight": 1,
            "entropy_bonus": 0.015,
        },
    }
    ENVS_ON_ATARI: ClassVar = 64

    def __post_init__(self) -> None:
        super().__post_init__()
        idle = _OF_OUR_NETWORKS if self.model else LanguageSettings.OF_THE_MODEL
        if given := [name for name in idle if getattr(self, name) != getattr(PPOSettings, name)]:
            raise ValueError(f"{given[0]} has no effect with{'out' * (not self.model)} --model; leave it out")

    @classmethod
    def _values_to_suit(cls, name: str, environment: EnvSpec | None, changes: dict[str, Any]) -> dict[str, Any]:
        return _WITH_A_MODEL | cls.WITH_A_MODEL if changes.get("model") else cls._preset_values(name, environment)

    @classmethod
    def run_size(cls, usual: RunSize, preset: str, env_kind: str, changes: dict[str, Any]) -> RunSize:
        return _RUN_OF_A_MODEL if changes.get("model") else super().run_size(usual, preset, env_kind, changes)


@dataclass(frozen=True, kw_only=True)
class PuPOSettings(PPOSettings):
    UNUSED: ClassVar = LanguageSettings.OF_THE_MODEL

    priority_alpha: float = setting(
        0.8, "Draw each environment's rollout by its advantages to this power.", low=0, high=1, varies=True
    )
    priority_beta: float = setting(0.2, "How much of that bias importance weights undo.", low=0, high=1, varies=True)

    @classmethod
    def _values_to_suit(cls, name: str, environment: EnvSpec | None, changes: dict[str, Any]) -> dict[str, Any]:
        """Returns the preset's values, with those for a torso even without one, as PuPO learns from whole rollouts."""
        values = cls._preset_values(name, environment)
        return values if changes.get("torso") else values | cls._values_for_a_torso(values)


@dataclass(frozen=True, kw_only=True)
class GRPOSettings(PPOSettings):
    FIXED: ClassVar = (*PPOSettings.FIXED, "group_size", "reference_weight")
    PRESETS: ClassVar = {"fast": {}}
    UNUSED: ClassVar = (
        "discount",
        "horizon_steps",
        "first_discount",
        "gae_lambda",
        "value_weight",
        "life_ends_return",
        "loss",
    )

    WITH_A_MODEL: ClassVar = {"rollout_steps": 1, "whole_games": True}

    group_size: int = setting(8, "Games that begin alike, and are compared with each other.", low=2, high=4096)
    reference_weight: float = setting(0.0, "Weight of the divergence from the policy that it began with.", low=0)
    whole_games: bool = setting(False, "Make the rollouts longer whenever a game outlasts one.")

    FAST: ClassVar = {
        "any": {
            "max_gradient_norm": 0.5,
            "rollout_steps": 512,
            "whole_games": True,
            "epochs": 2,
            "batch_size": 2_048,
            "annealing_steps": 2_000_000,
        },
        "frames": {"batch_size": 256},
        "arena": {"batch_size": 256},
    }

    @classmethod
    def _values_for_a_torso(cls, values: dict[str, Any]) -> dict[str, Any]:
        return {}  # its rollouts are whole games already

    @classmethod
    def superseded(cls, changes: dict[str, Any]) -> dict[str, Any]:
        """Returns the settings that the changes switch off.

        Giving a rollout's length asks for games to be cut there.
        """
        return super().superseded(changes) | ({"whole_games": False} if "rollout_steps" in changes else {})

    @classmethod
    def run_size(cls, usual: RunSize, preset: str, env_kind: str, changes: dict[str, Any]) -> RunSize:
        groups = max(32 // int(changes.get("group_size", cls.group_size)), 1)
        return RunSize(
            groups * int(changes.get("group_size", cls.group_size)),
            _RUN_OF_A_MODEL.steps if changes.get("model") else max(usual.steps, 1_000_000),
        )
