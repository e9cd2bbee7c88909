"""What all learners' settings share: presets, fitted to an environment. `--help` reads this, so it needs no JAX."""

import logging
import math
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from jaxcade.envs.cores import core_count
from jaxcade.envs.spec import EnvSpec
from jaxcade.learners.settings.horizon import discount_at
from jaxcade.learners.settings.ranges import RANGES, Range
from jaxcade.networks.parts import is_users
from jaxcade.networks.settings import CNNSettings
from jaxcade.networks.types import Hyperparameters, Numeric
from jaxcade.networks.validation import Settings, progress, suggestion
from jaxcade.networks.validation import setting as setting
from jaxcade.texts import numbers_in, texts_in

FOR_ANY_ACTIONS = "ppo, pupo, grpo, a3c, evolve, bc and iql"
MOST_BOARD_CELLS = 1_024
"""Up to this size a picture is a board, which dense layers learn in fewer seconds than convolutions do."""
_SMALLEST_FAST_SIDE = 48
_FINAL_RATE_SHARE = 0.1
_PRESETS_SCHEDULES = {
    "learning_rate": ["annealing_steps"],
    "priority_beta": ["priority_beta_steps"],
}
"""A preset varies each of these numbers by the listed settings. A user's schedule for the number replaces them."""
_SCHEDULE_LENGTHS = "annealing_steps", "horizon_steps", "epsilon_steps", "hold_fading_steps", "priority_beta_steps"


class RunSize(NamedTuple):
    num_envs: int
    steps: int


def large_run(steps: int) -> RunSize:
    """Returns a run of eight games for each core, so that each of two groups keeps all the emulator's threads busy."""
    return RunSize(min(max(8 * core_count(), 32), 256), steps)


class LearnerSettings(Settings):
    """This is the base of all learners' settings. A family of learners overrides `PRESETS` and `_preset_values`."""

    PRESETS: ClassVar[dict[str, dict[str, Any]]] = {"fast": {}}
    FIXED: ClassVar[tuple[str, ...]] = (
        *CNNSettings.ARCHITECTURE,
        *("initializer", "noise_scale", "optimizer", "frame_stack", "rollout_steps"),
        "separate_value",
        *("sequence_steps", "burn_in_steps", "hindsight_goals"),
    )
    """These settings cannot change once a learner is built."""
    RANGES: ClassVar[dict[str, Range | None]] = {}
    """These join the usual ranges for a search. None leaves a setting out of it."""
    HINDSIGHT_GOALS: ClassVar[int] = 4
    """A learner from replay takes this as `hindsight_goals` where the environment has goals."""
    hold_power: float = 1.0
    """This default serves the learners that have no `hold_power` setting."""

    @classmethod
    def preset(cls, name: str, environment: EnvSpec | None = None, **changes: Any) -> Self:
        """Returns one of `PRESETS`, fitted to an environment, with any changes."""
        if name not in cls.PRESETS:
            if len(cls.PRESETS) == 1:
                raise ValueError(f"this learner has only the preset {next(iter(cls.PRESETS))}, not {name!r}")
            raise ValueError(f"there is no preset {name!r}. {suggestion(name, cls.PRESETS)}")
        values = cls._values_to_suit(name, environment, changes)
        values = values | cls._values_for_a_torso(values) if changes.get("torso") else values
        has_goals = environment and environment.has_goals and "hindsight_goals" in cls.declared()
        if has_goals and name in ("fast", "large", "rainbow") and not changes.get("torso"):
            values = values | {"hindsight_goals": cls.HINDSIGHT_GOALS}
        if name in ("fast", "large") or values.get("input_scaling") == "centred":  # no paper's recipe is centred
            values = values | cls._free_of_units(values | changes, environment)
        return cls().replace(**values | cls.superseded(changes) | changes).unchecked(is_from_a_preset=True)

    @classmethod
    def _free_of_units(cls, values: dict[str, Any], environment: EnvSpec | None) -> dict[str, Any]:
        """Returns the values that make learning independent of the units of rewards and inputs.

        Atari's units are known, and its rewards are usually clipped. Any other game's are measured.
        """
        values, is_atari = cls().values() | values, environment is None or bool(environment.atari)
        free: dict[str, Any] = {"scale_rewards": not (is_atari and values.get("clip_rewards", True))}
        sees_vectors = not is_atari and environment and fitting_network(environment) == values["network"] == "mlp"
        if (
            sees_vectors
            and environment
            and numbers_in(environment.observation)
            and values.get("input_scaling") == "centred"
        ):
            free["input_scaling"] = "running"
        return {name: free[name] for name in free if name in values}

    @classmethod
    def search_ranges(cls) -> dict[str, Range]:
        return {name: each for name, each in (RANGES | cls.RANGES).items() if each and name in cls.declared()}

    def replace(self, **changes: Any) -> Self:
        return super().replace(**self.superseded(changes) | changes)

    @classmethod
    def superseded(cls, changes: dict[str, Any]) -> dict[str, Any]:
        """Returns the settings that these changes switch off. Any that is itself among the changes keeps its value."""
        firsts = [f"first_{name}" for name in changes if f"first_{name}" in cls.declared()]
        off: dict[str, Any] = dict.fromkeys(firsts, 1)  # what is given holds from the start
        off |= {"hold_steps": 1} if changes.get("exploration") else {}
        off |= {"scale_rewards": False} if changes.keys() & {"value_min", "value_max"} else {}  # those are in points
        scheduled = [name for name in _PRESETS_SCHEDULES if is_users(changes.get(name))]
        return off | {each: 0 for name in scheduled for each in _PRESETS_SCHEDULES[name] if each in cls.declared()}

    def hyperparameters_at(self, step: Numeric) -> Hyperparameters:
        """Returns the hyperparameters at a step, with the preset's own schedules.

        Those are the discount, and `rate_share`, the factor by which the learning rate is annealed.
        """
        values = super().hyperparameters_at(step)
        if annealing_steps := getattr(self, "annealing_steps", 0):
            values["rate_share"] = 1 - (1 - _FINAL_RATE_SHARE) * progress(step, annealing_steps)
        return values | ({"discount": discount_at(self, step)} if getattr(self, "horizon_steps", 0) else {})

    def longest_hold_at(self, step: Numeric) -> Numeric:
        longest, fading_steps = getattr(self, "hold_steps", 1), getattr(self, "hold_fading_steps", 0)
        return longest - (longest - 1) * progress(step, fading_steps) if fading_steps else longest

    @property
    def scheduled_steps(self) -> int:
        """Returns the number of steps until the last of the schedules has ended."""
        return max(getattr(self, name) if name in self.declared() else 0 for name in _SCHEDULE_LENGTHS)

    def for_network(self) -> Settings:
        return self

    def fitted_to(self, cnn: Any) -> Self:
        """Returns the settings with the network's actual architecture, which loaded weights may have decided."""
        stored = cnn.settings.architecture() | {"frame_stack": cnn.frame_stack}
        if stored.get("bins") and not getattr(self, "bins", 0):
            message = "these weights keep their %s bins: values stay within ±%s"
            message += ", and a built-in loss has no effect" * isinstance(cnn.settings, CNNSettings)
            logging.getLogger(__name__).warning(message, stored["bins"], f"{cnn.module.head.reach:,.0f}")
        return self.replace(**{name: stored[name] for name in stored if name in self.declared()})

    @classmethod
    def _preset_values(cls, name: str, environment: EnvSpec | None) -> dict[str, Any]:
        return cls.PRESETS[name]

    @classmethod
    def _values_to_suit(cls, name: str, environment: EnvSpec | None, changes: dict[str, Any]) -> dict[str, Any]:
        """Returns a preset's values. A subclass overrides this where they depend on what the user changes."""
        return cls._preset_values(name, environment)

    @classmethod
    def _values_for_a_torso(cls, values: dict[str, Any]) -> dict[str, Any]:
        """Returns the values that replace some of a preset's when the network has a torso."""
        return {}

    @classmethod
    def run_size(cls, usual: RunSize, preset: str, env_kind: str, changes: dict[str, Any]) -> RunSize:
        """Returns the number of environments and of steps for a run that does not give them.

        `env_kind` is "arena", "cheap" (JAX, with no drawing), "atari" or "other".
        """
        return usual


def check_replay(settings: Any) -> None:
    if settings.torso and settings.hindsight_goals:
        raise ValueError("a torso's stored memory belongs to the real goal, so it cannot have hindsight_goals")
    if settings.torso and settings.replay:
        raise ValueError("a torso learns from a replay of sequences, so it cannot have a replay of your own")


def check_holds(settings: Any) -> None:
    if settings.exploration and settings.hold_steps > 1:
        raise ValueError("hold_steps has no effect with an exploration of your own; leave it out")


def fitting_network(spec: EnvSpec) -> str:
    if not (images := [part for part in spec.parts if len(part.shape) > 1]):
        return "mlp"
    if texts_in(spec.observation) and all(part.dtype == "uint8" and part.size <= MOST_BOARD_CELLS for part in images):
        return "symbols"  # a text names things, so the network must tell the things on a board apart
    return "fast" if any(min(part.shape[:2]) >= _SMALLEST_FAST_SIDE for part in images) else "grid"


def fitting_stack(spec: EnvSpec) -> int:
    """Returns how many frames to stack for an environment.

    A picture shows no speed; an arena's velocity does, as a vector or a board of several planes usually does.
    """
    images = [part.shape for part in spec.parts if len(part.shape) > 1 and not spec.arena]
    return 4 if any(len(shape) == 2 or shape[2] == 1 for shape in images) else 2 if images else 1


def step_bytes(spec: EnvSpec) -> int:
    """Returns the bytes that one observation takes in a replay."""
    return sum(math.prod(part.shape) * np.dtype(part.dtype).itemsize for part in spec.parts)


def fitting_scaling(spec: EnvSpec) -> dict[str, str]:
    """Turns input scaling off unless observations are bytes, for the presets that divide by 255."""
    return {"input_scaling": "none"} if any(part.dtype != "uint8" for part in spec.parts) else {}
