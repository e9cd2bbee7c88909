"""The settings and presets of IPPO, MAPPO, MMD, the league and PSRO."""

from dataclasses import dataclass
from typing import Any, ClassVar

from jaxcade.envs.spec import EnvSpec
from jaxcade.learners.settings.on_policy import PPOSettings
from jaxcade.learners.settings.presets import RunSize, fitting_network
from jaxcade.networks.parts import is_users
from jaxcade.networks.settings import MOST_MEMBERS, SeatSettings
from jaxcade.networks.types import LAST_SCHEDULED_STEP, Hyperparameters, Numeric
from jaxcade.networks.validation import redeclared, setting
from jaxcade.seats import without_world

_SOLVERS = "uniform", "nash", "win-rate"
_MOST_NARROW_INPUTS = 64
_HOST_RUN = RunSize(16, 1_000_000)
_FOR_ONE_AGENT = (
    "hold_steps",
    "hold_fading_steps",
    "hold_power",
    "separate_value",
    "weight_averaging",
    *PPOSettings.OF_THE_MODEL,
)


@dataclass(frozen=True, kw_only=True)
class IPPOSettings(PPOSettings, SeatSettings):
    """In IPPO's settings, a step is one move of a game for one seat, whether that seat acts or waits."""

    FIXED: ClassVar = (*PPOSettings.FIXED, "separate_weights")
    PRESETS: ClassVar = {"fast": {}}
    UNUSED: ClassVar[tuple[str, ...]] = (*_FOR_ONE_AGENT, "action_values")
    OWN: ClassVar[dict[str, Any]] = {}
    """These values are what a learner changes in IPPO's `fast` preset."""
    ON_A_BOARD: ClassVar[dict[str, Any]] = {}
    """These come on top of those, in a game of turns on a board."""
    RUN: ClassVar = RunSize(64, 20_000_000)

    @classmethod
    def _preset_values(cls, name: str, environment: EnvSpec | None) -> dict[str, Any]:
        values = super()._preset_values(name, environment) | {"value_weight": 0.5, "entropy_bonus": 0.01}
        values = {name: values[name] for name in values if name not in cls.UNUSED}
        if not (environment and environment.seats):
            return values
        if fitting_network(environment) == "mlp":
            values |= {"epochs": 10} if environment.controls else {"rollout_steps": 32, "epochs": 2}
        if values["network"] == "mlp":
            own = without_world(environment.observation).values()  # so that MAPPO's policy is as large as IPPO's
            is_narrow = sum(part.size for part in own) <= _MOST_NARROW_INPUTS
            values |= {"hidden_units": 64 if is_narrow else 128, "batch_size": 512, "learning_rate": 1e-3}
            values |= {"annealing_steps": cls.RUN.steps, "gae_lambda": 0.9}
        if environment.seats.takes_turns:
            values |= {
                "frame_stack": 1,
                "discount": 1.0,
                "input_scaling": "none" if _is_binary(environment) else "centred",
            }
        values |= cls.OWN
        is_board = environment.seats.takes_turns and fitting_network(environment) == "grid" and not environment.controls
        values |= cls.ON_A_BOARD if is_board else {}
        if environment.controls and not environment.controls.choices:
            values["entropy_bonus"] = 0.0
        if environment.id.startswith("pettingzoo:"):
            values["annealing_steps"] = min(values["annealing_steps"], _HOST_RUN.steps)
            values |= {"snapshot_steps": _HOST_RUN.steps // 20} if "snapshot_steps" in cls.declared() else {}
        return values

    @classmethod
    def run_size(cls, usual: RunSize, preset: str, env_kind: str, changes: dict[str, Any]) -> RunSize:
        return cls.RUN if env_kind == "cheap" else _HOST_RUN


@dataclass(frozen=True, kw_only=True)
class MMDSettings(IPPOSettings):
    magnet_weight: float = setting(0.2, "Weight of the policy's divergence from the magnet's.", low=0, varies=True)
    magnet_rate: float = setting(
        0.001, "How far the magnet moves to the policy after each rollout. 0 keeps it.", low=0, high=1, varies=True
    )

    RUN: ClassVar = RunSize(256, 20_000_000)


@dataclass(frozen=True, kw_only=True)
class LeagueSettings(IPPOSettings):
    FIXED: ClassVar = (*IPPOSettings.FIXED, "pool_size", "measuring_share", "action_values")
    UNUSED: ClassVar = _FOR_ONE_AGENT

    solver: str = setting(
        "win-rate",
        "Which members the learner meets: all alike, the pool's Nash mixture, or mostly those that beat it.",
        choices=_SOLVERS,
    )
    pool_size: int = setting(24, "The most earlier policies that are kept.", low=2, high=MOST_MEMBERS)
    snapshot_steps: int = setting(2_000_000, "Steps between new members.", low=1, high=LAST_SCHEDULED_STEP // 2)
    self_play_share: float = setting(0.5, "Of the learner's games, those against itself.", low=0, high=1)
    measuring_share: float = setting(0.05, "Of all games, those between two members.", low=0, high=0.9)

    RUN: ClassVar = RunSize(256, 30_000_000)
    OWN: ClassVar = {"entropy_bonus": 0.5}
    ON_A_BOARD: ClassVar = {
        "network": "board",
        "action_values": True,
        "entropy_bonus": 0.2,
        "value_weight": 4,
        "gae_lambda": 0.5,
        "epochs": 1,
        "batch_size": 256,
        "learning_rate": 2e-3,
    }

    def hyperparameters_at(self, step: Numeric) -> Hyperparameters:
        """Returns the hyperparameters at a step, with an entropy bonus that falls with the learning rate.

        Play must long stay varied, or rare positions are never met.
        """
        values, bonus = super().hyperparameters_at(step), self.entropy_bonus
        return values if is_users(bonus) else values | {"entropy_bonus": bonus * values.get("rate_share", 1.0)}


@dataclass(frozen=True, kw_only=True)
class PSROSettings(LeagueSettings):
    solver: str = setting(
        "nash", "How the pool is mixed, for the next response and as the result.", choices=_SOLVERS[:2]
    )
    pool_size: int = redeclared(LeagueSettings, "pool_size", 64)
    snapshot_steps: int = redeclared(LeagueSettings, "snapshot_steps", 1_000_000)
    self_play_share: float = redeclared(LeagueSettings, "self_play_share", 0.0)
    measuring_share: float = redeclared(LeagueSettings, "measuring_share", 0.5)

    RUN: ClassVar = RunSize(512, 100_000_000)
    OWN: ClassVar = {"entropy_bonus": 0.03, "annealing_steps": 0}
    ON_A_BOARD: ClassVar = {}

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.separate_weights:
            raise ValueError("a mixture's members each play both seats; leave out separate_weights")
        if self.action_values:
            raise ValueError("each of PSRO's responses is trained by PPO's update; leave out action_values")


def _is_binary(spec: EnvSpec) -> bool:
    return all(part.dtype == "uint8" for part in spec.parts)
