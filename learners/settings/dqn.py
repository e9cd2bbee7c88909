"""`DQNLearner`'s settings and presets."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from jaxcade.envs.spec import EnvSpec
from jaxcade.learners.settings.horizon import on_the_way
from jaxcade.learners.settings.presets import (
    LearnerSettings,
    RunSize,
    check_holds,
    check_replay,
    fitting_network,
    fitting_scaling,
    fitting_stack,
    large_run,
    step_bytes,
)
from jaxcade.learners.settings.ranges import Range
from jaxcade.networks.settings import CNNSettings
from jaxcade.networks.types import Hyperparameters, Numeric, Part
from jaxcade.networks.validation import setting

_NATURE_AGENT = {
    "network": "nature",
    "hidden_units": 512,
    "initializer": "lecun",
    "frame_stack": 4,
    "clip_rewards": True,
    "life_ends_return": True,
    "discount": 0.99,
    "update_period_steps": 4,
}
"""These values are what Rainbow keeps of the Nature paper's DQN."""
_RAINBOW_PARTS = {"dueling": True, "double_q": True, "atoms": 51, "noisy": True, "epsilon_start": 0, "epsilon_end": 0}

_FAST: dict[str, Any] = {
    "network": "pooled",
    "hidden_units": 256,
    "layer_norm": True,
    "dueling": True,
    "bins": 64,
    "input_scaling": "centred",
    "initializer": "lecun",
    "frame_stack": 4,
    "clip_rewards": True,
    "life_ends_return": True,
    "discount": 0.99,
    "n_step": 3,
    "horizon_steps": 300_000,
    "first_discount": 0.97,
    "first_n_step": 8,
    "action_gap": 0.5,
    "optimizer": "adam",
    "learning_rate": 1e-3,
    "annealing_steps": 1_200_000,
    "optimizer_decay": 0.999,
    "optimizer_epsilon": 1e-5,
    "weight_decay": 0.05,
    "weight_averaging": 0.98,
    "replay_capacity": 250_000,
    "warmup_steps": 4_000,
    "batch_size": 32,
    "update_period_steps": 16,
    "target_period_steps": 1_000,
    "epsilon_end": 0.005,
    "epsilon_steps": 30_000,
    "loss": "huber",  # which applies only where a user takes the bins away
}
_LARGE = {
    "network": "wide",
    "hidden_units": 512,
    "horizon_steps": 600_000,
    "learning_rate": 7e-4,
    "annealing_steps": 10_000_000,
    "replay_capacity": 1_000_000,
    "warmup_steps": 10_000,
    "batch_size": 256,
    "update_period_steps": 64,
    "target_period_steps": 2_560,
    "epsilon_steps": 50_000,
}
_ON_VECTORS = {
    "double_q": True,
    "n_step": 3,
    "batch_size": 128,
    "learning_rate": 2e-3,
    "annealing_steps": 100_000,
    "weight_averaging": 0.99,
    "target_period_steps": 64,
}
"""These values suit vector observations.

A small network can afford a larger batch, and a score often hangs on small gaps between noisy values.
"""
_PRESETS: dict[str, dict[str, Any]] = {
    "fast": _FAST,
    "large": _FAST | _LARGE,
    "rainbow": {
        **_NATURE_AGENT,
        **_RAINBOW_PARTS,
        "n_step": 3,
        "optimizer": "adam",
        "learning_rate": 6.25e-5,
        "optimizer_decay": 0.999,
        "optimizer_epsilon": 1.5e-4,
        "max_gradient_norm": 10,
        "warmup_steps": 20_000,
        "target_period_steps": 8_000,
        "epsilon_steps": 62_500,
    },
    "nature": {
        **_NATURE_AGENT,
        "loss": "huber",
        "optimizer": "centred-rmsprop",
        "learning_rate": 2.5e-4,
        "optimizer_decay": 0.95,
        "optimizer_epsilon": 1e-5,
        "warmup_steps": 50_000,
        "target_period_steps": 10_000,
    },
    "legacy": {},
}

_REPLAY_BYTES = 2e9


@dataclass(frozen=True, kw_only=True)
class DQNSettings(LearnerSettings, CNNSettings):
    """DQN's settings default to the `legacy` preset. A step is one decision, summed over environments."""

    RANGES: ClassVar = {
        "weight_averaging": Range(0.8, 0.998, "logit"),
        "target_period_steps": Range(16, 4_000, is_compiled_in=True),
    }
    PRESETS: ClassVar = _PRESETS
    FIXED: ClassVar = (
        *LearnerSettings.FIXED,
        "replay",
        "replay_capacity",
        "epsilon_start",
        "epsilon_end",
        "epsilon_steps",
    )

    environment: EnvSpec | None = None
    """The environment is what the learner will play. None means the legacy host's 84x84 frames."""

    frame_stack: int | None = setting(None, "Frames that the network sees at once.", low=1, high=64)
    clip_rewards: bool = setting(False, "Learn from rewards limited to between -1 and 1.")
    life_ends_return: bool = setting(False, "Learn as if a lost life ended the game.")
    n_step: int = setting(1, "Rewards summed before bootstrapping.", low=1, high=1000, varies=True)

    replay: str | Part = setting(
        None, "MODULE:NAME of a Replay of your own, which lives on the device.", or_object=True
    )
    replay_capacity: int = setting(1_000_000, "Steps that the replay holds.", low=2)
    hindsight_goals: int = setting(
        0, "Where a game has goals, store each step again for so many goals that it went on to reach.", low=0, high=64
    )
    warmup_steps: int = setting(100, "Steps before learning starts.", low=1)
    batch_size: int = setting(32, "Steps in each update's batch.", low=1, high=65_536)
    sequence_steps: int = setting(16, "With a torso, a batch is sequences of so many steps.", low=1, high=4096)
    burn_in_steps: int = setting(8, "Steps before each of those, which only refresh its memory.", low=0, high=4096)
    update_period_steps: int = setting(1, "Steps between updates.", low=1)
    target_period_steps: int = setting(
        1_000, "Steps between copies to the target network, rounded to whole updates; 0 for none.", low=0
    )

    annealing_steps: int = setting(0, "Steps over which the learning rate falls to a tenth; 0 keeps it.", low=0)
    horizon_steps: int = setting(
        0, "Steps over which n_step and discount move to their values from the next two; 0 for none.", low=0
    )
    first_n_step: int = setting(1, "n_step at first, if this is the larger.", low=1, high=1000)
    first_discount: float = setting(1.0, "The discount at first, if this is the smaller.", low=0, high=1)

    epsilon_start: float = setting(1.0, "The first chance of a random action.", low=0, high=1)
    epsilon_end: float = setting(0.1, "The final chance of a random action.", low=0, high=1)
    epsilon_steps: int = setting(1_000_000, "Steps, after the warm-up, from the one to the other.", low=0)
    epsilon: float | None = setting(
        None, "A chance or a schedule, in place of those three.", low=0, high=1, varies=True
    )
    hold_steps: int = setting(
        1, "The most steps for which a game keeps one draw of its exploration; 1 draws afresh.", low=1, high=100_000
    )
    exploration: str | Part = setting(None, "MODULE:NAME of a way to explore of your own.", or_object=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.warmup_steps >= self.replay_capacity:
            raise ValueError(
                f"replay_capacity ({self.replay_capacity:,}) must exceed warmup_steps ({self.warmup_steps:,})"
            )
        if self.replay_capacity <= (self.frame_stack or 0):
            raise ValueError(f"replay_capacity ({self.replay_capacity}) must exceed frame_stack ({self.frame_stack})")
        check_replay(self)
        if self.exploration and self.epsilon is not None:
            raise ValueError("epsilon has no effect with an exploration of your own; leave it out")
        check_holds(self)
        if self.epsilon_end > self.epsilon_start:
            raise ValueError(f"epsilon_end ({self.epsilon_end}) cannot exceed epsilon_start ({self.epsilon_start})")

    @property
    def target_period_updates(self) -> int:
        return self.target_period_steps and max(1, round(self.target_period_steps / self.update_period_steps))

    @property
    def longest_window(self) -> int:
        return max(self.largest("n_step"), self.first_n_step * bool(self.horizon_steps))

    @property
    def estimates_priorities(self) -> bool:
        return False

    def hyperparameters_at(self, step: Numeric) -> Hyperparameters:
        if not self.horizon_steps:
            return super().hyperparameters_at(step)
        last = self.value_at("n_step", step)
        first = last + (self.first_n_step - last) * (self.first_n_step > last)
        n_step = on_the_way(first, last, step, self.horizon_steps).round().astype(np.int32)
        return super().hyperparameters_at(step) | {"n_step": n_step}

    @classmethod
    def superseded(cls, changes: dict[str, Any]) -> dict[str, Any]:
        """Returns the settings that the changes switch off, which may include the bins.

        A user's head or loss takes the place of the bins, and unclipped returns may lie beyond them.
        """
        has_own = any(changes.get(name) for name in ("atoms", "quantiles", "head", "loss"))
        return super().superseded(changes) | ({"bins": 0} if has_own or changes.get("clip_rewards") is False else {})

    @classmethod
    def run_size(cls, usual: RunSize, preset: str, env_kind: str, changes: dict[str, Any]) -> RunSize:
        return large_run(10 * usual.steps) if preset == "large" else usual

    @classmethod
    def _values_to_suit(cls, name: str, environment: EnvSpec | None, changes: dict[str, Any]) -> dict[str, Any]:
        values = cls._preset_values(name, environment)
        if "replay_capacity" in changes and isinstance(capacity := changes["replay_capacity"], int | float):
            values = values | {"warmup_steps": max(1, min(values.get("warmup_steps", cls.warmup_steps), capacity // 2))}
        if values.get("noisy") and changes.get("noisy") is False:  # something else must explore
            values = values | {"epsilon_start": 1, "epsilon_end": 0.01}
        if any(changes.get(name) for name in ("bins", "quantiles", "head")):
            values = values | {"atoms": 0}
        return values | {"environment": environment}

    @classmethod
    def _values_for_a_torso(cls, values: dict[str, Any]) -> dict[str, Any]:
        """Returns a larger batch that comes half as often, as the steps of a sequence are alike and more are needed."""
        values = cls().values() | values
        return {"batch_size": 4 * values["batch_size"], "update_period_steps": 2 * values["update_period_steps"]}

    @classmethod
    def _preset_values(cls, name: str, environment: EnvSpec | None) -> dict[str, Any]:
        if environment is None or environment.atari:
            return cls.PRESETS[name]
        if name == "fast":
            return cls.PRESETS[name] | _fast_beyond_atari(environment)
        if name == "large":
            return _FAST | _scaled_up(_fast_beyond_atari(environment))
        if name == "rainbow":  # the paper's numbers are for Atari's frames and its clipped rewards
            fast = DQNSettings._preset_values("fast", environment)
            wide = {"atoms": 101, "value_min": -50, "value_max": 50, "hold_steps": 1}
            return fast | _RAINBOW_PARTS | wide
        return cls.PRESETS[name] | fitting_scaling(environment)


def _scaled_up(fast: dict[str, Any]) -> dict[str, Any]:
    factors = {"hidden_units": 2, "batch_size": 4, "replay_capacity": 4, "warmup_steps": 4, "epsilon_steps": 2}
    factors |= {"update_period_steps": 2, "target_period_steps": 2, "annealing_steps": 10}
    wider = {"network": "wide"} if fast["network"] == "fast" else {}
    return fast | {name: fast[name] * factor for name, factor in factors.items()} | wider


def _fast_beyond_atari(environment: EnvSpec) -> dict[str, Any]:
    """Returns the `fast` preset's values for an environment other than Atari.

    A user's rewards mean what they say, and their episodes are shorter than Atari's.
    """
    images = [part.shape for part in environment.parts if len(part.shape) > 1]
    network = fitting_network(environment)
    fitted = {
        "network": network,
        "frame_stack": fitting_stack(environment),
        "clip_rewards": False,
        "hidden_units": 256 if images else 128,
        # Huber's loss would play down the rare large errors, which is where an episode ends.
        "loss": "squared",
        "bins": 0,
        "action_gap": 0.0,
        "horizon_steps": 0,
        "annealing_steps": 0,
        "weight_decay": 0.0,
        "weight_averaging": 0.95,
        "n_step": 5,
        "batch_size": 64,
        "target_period_steps": 128,
        "replay_capacity": int(np.clip(_REPLAY_BYTES // step_bytes(environment), 2_000, 100_000)),
        "warmup_steps": 1_000,
        "update_period_steps": 16 if network == "fast" else 8,
        "epsilon_end": 0.02,
        "epsilon_steps": 10_000,
        "hold_steps": 32,
    }
    return fitted if images else fitted | _ON_VECTORS
