"""How a score is written for people."""

import math

_DIGITS, _MOST_DECIMALS = 3, 9


def spell_score(score: float, decimals: int = 1, separator: str = "") -> str:
    """With at least so many decimals, and as many more as three significant digits need."""
    needed = _DIGITS - 1 - math.floor(math.log10(abs(score))) if score and math.isfinite(score) else 0
    extra = max(0, min(needed, _MOST_DECIMALS) - decimals)
    text = f"{score:{separator}.{decimals + extra}f}"
    return text[: len(text) - extra] + text[len(text) - extra :].rstrip("0")
