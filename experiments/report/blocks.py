"""What a report is made of. `page.py` shows these, and `export.py` writes the charts and the tables as files."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from matplotlib.figure import Figure

from jaxcade.experiments.report.statistics import Estimate
from jaxcade.handlers.scores import spell_score


class Heading(NamedTuple):
    text: str


class Note(NamedTuple):
    text: str


class Chart(NamedTuple):
    title: str
    figure: Figure


class Table(NamedTuple):
    title: str
    headings: Sequence[str]
    rows: Sequence[Sequence[Any]]
    """A cell is text, a number, an `Estimate`, or None."""
    is_open: bool = True


class Clip(NamedTuple):
    gif: bytes
    caption: str


Block = Heading | Note | Chart | Table | Clip


def cell_text(cell: Any) -> str:
    if isinstance(cell, Estimate):
        ends = [] if cell.interval is None else [spell_score(end, 2, ",", is_bound=True) for end in cell.interval]
        bounds = " ({} to {})".format(*ends) if ends else ""
        return f"{cell_text(float(cell.value))}{bounds}"
    if isinstance(cell, float):
        return spell_score(cell, 2, ",")
    return "" if cell is None else f"{cell:,}" if isinstance(cell, int) else cell
