"""The ranges in which `jaxcade tune` searches a learner's settings unless it is told otherwise."""

from typing import NamedTuple


class Range(NamedTuple):
    low: float
    high: float
    scale: str = "log"
    """Values are spread evenly on this scale: `linear`, `log`, or `logit`, which suits a number near 1."""
    is_compiled_in: bool = False
    """This says whether each value would need a program of its own under the compiled loop."""


RANGES = {
    "learning_rate": Range(1e-4, 1e-2),
    "discount": Range(0.9, 0.999, "logit"),
    "gae_lambda": Range(0.5, 0.99, "logit"),
    "entropy_bonus": Range(1e-4, 0.1),
    "clip_range": Range(0.05, 0.4),
    "epsilon_end": Range(0.002, 0.2, is_compiled_in=True),
    "priority_alpha": Range(0.2, 1, "linear"),
    "bonus_scale": Range(0.01, 10),
    "target_rate": Range(0.002, 0.1),
    "max_divergence": Range(0.02, 0.5),
    "magnet_weight": Range(0.02, 1),
    "expectile": Range(0.55, 0.95, "linear"),
    "inverse_temperature": Range(0.3, 10),
}
"""Each learner takes those of these settings that it has."""
