"""`NoveltyLearner`'s settings and presets."""

from dataclasses import dataclass
from typing import Any

from envs.spec import EnvSpec
from learners.dqn_settings import DQNSettings
from networks.validation import setting


@dataclass(frozen=True, kw_only=True)
class NoveltySettings(DQNSettings):
    """The defaults are the `legacy` preset."""

    bonus: str = setting(
        "first-visit",
        "What is new: a rare cell of a coarse frame, what a second network cannot predict, or an unseen frame.",
        choices=("count", "rnd", "first-visit"),
    )
    bonus_scale: float = setting(1.0, "The reward for something wholly new.", low=0, high=1e6)
    table_size: int = setting(
        1_000_000, "The most visit counts to keep: 4 bytes each, or about 130 for first-visit.", low=16, high=2**30
    )
    code_cells: int = setting(21, "The most cells along a side of the coarse frame.", low=1, high=256)
    code_shades: int = setting(16, "Shades that the coarse frame tells apart.", low=2, high=256)

    @classmethod
    def _preset_values(cls, name: str, environment: EnvSpec | None) -> dict[str, Any]:
        values = super()._preset_values(name, environment)
        return values if name == "legacy" else values | {"bonus": "count", "bonus_scale": 0.1}
