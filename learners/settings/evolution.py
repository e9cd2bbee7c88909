"""`EvolutionLearner`'s settings."""

from dataclasses import dataclass
from typing import Any, ClassVar

from jaxcade.envs.spec import EnvSpec
from jaxcade.learners.settings.presets import LearnerSettings, RunSize, fitting_network
from jaxcade.learners.settings.ranges import Range
from jaxcade.networks.settings import CNNSettings
from jaxcade.networks.types import Part
from jaxcade.networks.validation import redeclared, setting

_MAX_POPULATION_ENVS = 256


@dataclass(frozen=True, kw_only=True)
class EvolutionSettings(LearnerSettings):
    RANGES: ClassVar = {"learning_rate": Range(0.003, 0.5), "sigma": Range(0.01, 0.5)}
    FIXED: ClassVar = (*LearnerSettings.FIXED, "strategy", "population", "parents", "by_rank")

    strategy: str = setting("es", "Evolution strategies, or a genetic algorithm.", choices=("es", "ga"))
    population: int = setting(16, "Members of a generation. Each plays one game.", low=2, high=65_536)
    sigma: float = setting(0.1, "The deviation of the noise on each weight.", low=1e-6, high=100, varies=True)
    learning_rate: float = setting(0.1, "For es: Adam's step size.", low=1e-12, high=100, varies=True)
    by_rank: bool = setting(False, "For es: go by the order of the scores alone, and so by the usual and not the mean.")
    parents: int = setting(4, "For ga: the members that have children.", low=1)

    network: str | Part = redeclared(CNNSettings, "network", "linear")
    hidden_units: int = redeclared(CNNSettings, "hidden_units", 32)
    warmup_steps: int = setting(1_000, "The fewest steps of random play from which inputs are scaled.", low=1)
    epsilon: float = setting(0.01, "The chance of a random action, which gets a stuck member going.", low=0, high=1)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.strategy == "es" and self.population % 2:
            raise ValueError(f"es plays mirrored pairs, so population must be even, not {self.population}")
        if self.strategy == "ga" and self.parents >= self.population:
            raise ValueError(f"parents ({self.parents}) must be fewer than the population ({self.population})")

    def for_network(self) -> CNNSettings:
        fixed: dict[str, Any] = {"layer_norm": True, "input_scaling": "centred", "initializer": "lecun"}
        return CNNSettings(network=self.network, hidden_units=self.hidden_units, **fixed)

    @classmethod
    def _values_to_suit(cls, name: str, environment: EnvSpec | None, changes: dict[str, Any]) -> dict[str, Any]:
        network = fitting_network(environment) if environment else "mlp"
        # A generation tells a few dozen numbers, which can steer only so many weights.
        is_linear = network == "mlp" and "hidden_units" not in changes
        # A child must keep most of its parent's play, where a mirrored pair only has to differ.
        sigma = 0.03 if str(changes.get("strategy")).lower() == "ga" else cls.sigma
        return {"network": "linear" if is_linear else network, "sigma": sigma} | cls._preset_values(name, environment)

    @classmethod
    def run_size(cls, usual: RunSize, preset: str, env_kind: str, changes: dict[str, Any]) -> RunSize:
        """Returns a run with an environment for each member, and five times the usual steps.

        All of a generation plays at once, and a whole game tells evolution only one number.
        """
        return RunSize(min(int(changes.get("population", cls.population)), _MAX_POPULATION_ENVS), usual.steps * 5)
