"""Passes by arena and by category, as JSON and as a chart."""

import io
import re
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from jaxcade.networks.files.atomic import write_atomically

_CATEGORIES = (
    *("food retrieval", "preferences", "obstacles", "avoidance", "spatial reasoning"),
    *("generalisation", "internal models", "object permanence", "numerosity", "causality"),
)


@dataclass(frozen=True)
class Result:
    name: str
    score: float
    pass_mark: float
    steps: int

    @property
    def passed(self) -> bool:
        return self.score >= self.pass_mark


def category_of(name: str) -> str:
    """Returns an arena's category from its name, as the Olympics name their files CATEGORY-TASK-VARIANT."""
    number = int(match[1]) if (match := re.match(r"(\d\d?)-\d+-\d+\b", name)) else 0
    return f"{number:02} {_CATEGORIES[number - 1]}" if 1 <= number <= len(_CATEGORIES) else "other"


def summary(results: list[Result]) -> dict[str, Any]:
    def tally(some: list[Result]) -> dict[str, Any]:
        passes = sum(result.passed for result in some)
        return {"pass_rate": passes / len(some), "passes": passes, "arenas": len(some)}

    names = sorted({category_of(result.name) for result in results})
    return tally(results) | {
        "categories": {name: tally([each for each in results if category_of(each.name) == name]) for name in names},
        "results": [asdict(result) | {"passed": result.passed} for result in results],
    }


def rows(summary: dict[str, Any]) -> list[tuple[str, float, str]]:
    """Returns a name, a percentage and a count of passes for each category, and then for all."""
    tallies = summary["categories"] | {"all": summary}
    return [(name, 100 * each["pass_rate"], f"{each['passes']}/{each['arenas']}") for name, each in tallies.items()]


def draw_chart(path: Path, summary: dict[str, Any], title: str) -> None:
    from matplotlib.figure import Figure

    names, rates, counts = zip(*rows(summary), strict=True)
    figure = Figure(figsize=(8, 1.6 + 0.3 * len(names)), layout="constrained")
    figure.suptitle(title, parse_math=False, fontsize=10)
    axes = figure.subplots()
    axes.bar_label(axes.barh(names, rates, color=["C0"] * (len(names) - 1) + ["C1"]), counts, padding=3, fontsize=9)
    axes.set(xlim=(0, 110), xticks=range(0, 101, 20), xlabel="% of arenas passed")
    axes.invert_yaxis()
    picture = io.BytesIO()
    figure.savefig(picture, format="png", dpi=110)
    write_atomically(path, picture.getvalue())
