"""`NoveltyLearner`'s settings and presets."""

from dataclasses import dataclass
from typing import Any, ClassVar

from jaxcade.envs.spec import EnvSpec
from jaxcade.learners.settings.dqn import DQNSettings
from jaxcade.networks.types import Part
from jaxcade.networks.validation import setting


@dataclass(frozen=True, kw_only=True)
class NoveltySettings(DQNSettings):
    """The novelty learner's settings default to the `legacy` preset."""

    HINDSIGHT_GOALS: ClassVar = 0
    FIXED: ClassVar = (*DQNSettings.FIXED, "bonus", "table_size", "count_power", "code_cells", "code_shades")

    bonus: str | Part = setting(
        "first-visit",
        "What is new: a rare cell of a coarse frame, what a second network cannot predict, or an unseen frame.",
        choices=("count", "rnd", "first-visit"),
        or_object=True,
    )
    bonus_scale: float = setting(1.0, "The reward for something wholly new.", low=0, high=1e6, varies=True)
    table_size: int = setting(
        1_000_000, "The most visit counts to keep: 4 bytes each, or about 130 for first-visit.", low=16, high=2**30
    )
    count_power: float = setting(1.0, "The count bonus falls with the visits to this power.", low=0.01, high=4)
    code_cells: int = setting(21, "The most cells along a side of the coarse frame.", low=1, high=256)
    code_shades: int = setting(16, "Shades that the coarse frame tells apart.", low=2, high=256)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.hindsight_goals:
            raise ValueError("a bonus would count relabelled steps as visits, so novelty cannot have hindsight_goals")

    @classmethod
    def _preset_values(cls, name: str, environment: EnvSpec | None) -> dict[str, Any]:
        values = super()._preset_values(name, environment)
        if name == "legacy":
            return values
        if environment is None or environment.atari:
            return values | _ON_ATARI
        return values | {"bonus": "count"} | (_exploring(values) if name in ("fast", "large", "rainbow") else {})


# Among so many cells some look is always rare, and a large bonus for it would drown the game's points.
_ON_ATARI = {"bonus": "count", "bonus_scale": 0.1, "count_power": 0.5}


def _exploring(fitted: dict[str, Any]) -> dict[str, Any]:
    """Returns the changes that suit a preset to exploring by a bonus.

    A bonus is stored as it was paid, so the replay is short. Random actions take the step past the frontier.
    """
    return {
        "replay_capacity": min(fitted["replay_capacity"], 10_000),
        "batch_size": fitted["batch_size"] // 2,
        "update_period_steps": fitted["update_period_steps"] // 2,
        "n_step": 3,
        "discount": 0.98,
        **({} if fitted.get("noisy") else {"epsilon_end": 0.1, "epsilon_steps": 2_000}),
    }
