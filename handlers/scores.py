"""How scores are summed up and written for people."""

import math
from collections.abc import Collection, Mapping
from statistics import fmean

_DIGITS, _DECIMALS_NEAR_A_WHOLE, _MOST_DECIMALS = 3, 4, 9
_DIGITS_OF_FLOAT32 = 6


def means_of(infos: Collection[Mapping[str, float]]) -> dict[str, float]:
    """Returns the mean of each named number, over the games that have it."""
    names = dict.fromkeys(name for info in infos for name in info)
    return {name: fmean(info[name] for info in infos if name in info) for name in names}


def spell_score(score: float, decimals: int = 1, separator: str = "", is_bound: bool = False) -> str:
    """Formats a score with at least `decimals` decimals, and more if needed to show three digits and not seem whole.

    The bound of an interval is no score that was earned, and may seem whole.
    """
    needed = _DIGITS - 1 - math.floor(math.log10(abs(score))) if score and math.isfinite(score) else 0
    if not is_bound and round(score, max(needed, decimals)) % 1 == 0:  # 499.96 is not a perfect 500
        needed = max(needed, _DECIMALS_NEAR_A_WHOLE)
    extra = max(0, min(needed, _MOST_DECIMALS) - decimals)
    text = f"{score:{separator}.{decimals + extra}f}"
    return text[: len(text) - extra] + text[len(text) - extra :].rstrip("0")


def spell_points(score: float) -> str:
    """Formats one game's score with every whole point, and without the noise of rewards summed as float32."""
    whole_digits = len(f"{abs(score):.0f}")
    return f"{score:.{max(whole_digits, _DIGITS_OF_FLOAT32)}g}"
