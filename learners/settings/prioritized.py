"""`PrioritizedExperienceLearner`'s settings and presets."""

from dataclasses import dataclass
from typing import Any

from jaxcade.envs.spec import EnvSpec
from jaxcade.learners.settings.dqn import DQNSettings
from jaxcade.networks.settings import EARLY
from jaxcade.networks.types import Hyperparameters, Numeric
from jaxcade.networks.validation import progress, redeclared, setting


@dataclass(frozen=True, kw_only=True)
class PrioritizedSettings(DQNSettings):
    """The prioritised learner's settings default to the `legacy` preset, for four frames to a step."""

    priority_alpha: float = setting(
        0.6, "Sample by each step's error to this power; 0 is uniform.", low=0, high=1, varies=True
    )
    priority_beta: float = setting(
        0.4, "How much of that bias importance weights undo at first.", low=0, high=1, varies=True
    )
    priority_beta_steps: int = setting(1_000_000, "Steps until they undo all of it; 0 for never.", low=0)
    first_priority: str = setting(
        "highest",
        "A new step's priority: the highest so far, or an estimate from the values that it was played by.",
        choices=("highest", "estimate"),
    )

    input_scaling: str = redeclared(DQNSettings, "input_scaling", EARLY.input_scaling)
    initializer: str = redeclared(DQNSettings, "initializer", EARLY.initializer)
    learning_rate: float = redeclared(DQNSettings, "learning_rate", EARLY.learning_rate)
    optimizer_epsilon: float = redeclared(DQNSettings, "optimizer_epsilon", EARLY.optimizer_epsilon)
    max_gradient_norm: float = redeclared(DQNSettings, "max_gradient_norm", 0.1)
    discount: float = redeclared(DQNSettings, "discount", 0.99)
    replay_capacity: int = redeclared(DQNSettings, "replay_capacity", 250_000)
    warmup_steps: int = redeclared(DQNSettings, "warmup_steps", 31)
    epsilon_steps: int = redeclared(DQNSettings, "epsilon_steps", 2_500)

    @property
    def estimates_priorities(self) -> bool:
        return self.first_priority == "estimate" and not (self.atoms or self.quantiles or self.head)

    def beta_at(self, step: Numeric) -> Numeric:
        first = self.value_at("priority_beta", step)
        return first + (1 - first) * (self.priority_beta_steps and progress(step, self.priority_beta_steps))

    def hyperparameters_at(self, step: Numeric) -> Hyperparameters:
        return super().hyperparameters_at(step) | {"priority_beta": self.beta_at(step)}

    @classmethod
    def _preset_values(cls, name: str, environment: EnvSpec | None) -> dict[str, Any]:
        if name == "legacy":
            sees_bytes = environment and all(part.dtype == "uint8" for part in environment.parts)
            return {"input_scaling": "255"} if sees_bytes else {}
        is_fitted = name == "rainbow" and environment and not environment.atari
        priorities = {"priority_alpha": 0.5} if is_fitted else _PRIORITIES[name]
        if environment and not environment.atari and name in ("fast", "large"):
            priorities = priorities | {"priority_beta_steps": 100_000 if name == "fast" else 1_000_000}
        return DQNSettings().values() | super()._preset_values(name, environment) | priorities


_PRIORITIES: dict[str, dict[str, Any]] = {
    "fast": {"priority_alpha": 0.7, "priority_beta_steps": 250_000, "first_priority": "estimate"},
    "large": {"priority_alpha": 0.5, "priority_beta_steps": 2_500_000, "first_priority": "estimate"},
    "rainbow": {"priority_alpha": 0.5, "priority_beta_steps": 50_000_000},
    "nature": {
        "double_q": True,
        "learning_rate": 6.25e-5,
        "optimizer_epsilon": 1e-5 / 16,  # it is inside the root, and weighted gradients are about a quarter the size
        "target_period_steps": 30_000,
        "epsilon_end": 0.01,
        "priority_beta_steps": 50_000_000,
    },
}
