"""A report's charts as PDF and SVG, and its tables as CSV and LaTeX."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from jaxcade.experiments.report.blocks import Block, Chart, Heading, Table, cell_text
from jaxcade.experiments.report.charts import encoded
from jaxcade.experiments.report.statistics import Estimate
from jaxcade.networks.files.atomic import write_atomically

_MOST_LETTERS = 50
_FORMULA = re.compile(r"(?!-\d+\.?\d*(e[+-]?\d+)?\Z)\s*[=+@-]")
_LATEX = str.maketrans(
    {letter: f"\\{letter}" for letter in "#$%&_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "[": "{[}", "*": "{*}"}  # the last two, lest \\ take them
)


def export(blocks: Iterable[Block], folder: Path) -> int:
    """Writes the charts and tables as files named after their section and title, and returns how many it wrote."""
    folder.mkdir(parents=True, exist_ok=True)
    section, seen = "", Counter[str]()
    for block in blocks:
        if isinstance(block, Heading):
            section = _slug(block.text)
        elif isinstance(block, Chart | Table):
            for kind, data in _files(block):
                stem = f"{section}-{_slug(block.title)}"
                seen[f"{stem}.{kind}"] += 1
                again = seen[f"{stem}.{kind}"]
                write_atomically(folder / f"{stem}{f'_{again}' * (again > 1)}.{kind}", data)
    return seen.total()


def _files(block: Chart | Table) -> Iterator[tuple[str, bytes]]:
    if isinstance(block, Chart):
        yield from ((kind, encoded(block.figure, kind)) for kind in ("pdf", "svg"))
    else:
        yield "csv", _csv(block).encode(errors="replace")
        yield "tex", _latex(block).encode(errors="replace")


def _slug(text: str) -> str:
    return "-".join(re.findall(r"[a-z0-9]+", text.lower()))[:_MOST_LETTERS]


def _csv(table: Table) -> str:
    """Returns the table as CSV, in which an estimate takes three columns of plain numbers."""
    has_bounds = [any(isinstance(cell, Estimate) for cell in cells) for cells in zip(*table.rows, strict=True)]
    headings = [(name, f"{name}, low", f"{name}, high") for name in table.headings]
    text = io.StringIO()
    for row in headings, *([*map(_with_bounds, row)] for row in table.rows):
        cells = (cell for three, wide in zip(row, has_bounds, strict=True) for cell in three[: 3 if wide else 1])
        csv.writer(text).writerow(map(_inert, cells))
    return text.getvalue()


def _with_bounds(cell: Any) -> tuple[Any, ...]:
    if not isinstance(cell, Estimate):
        return cell, None, None
    return float(cell.value), *((None, None) if cell.interval is None else map(float, cell.interval))


def _inert(cell: Any) -> Any:
    """Escapes text that begins like a formula, which a spreadsheet would otherwise run."""
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell


def _latex(table: Table) -> str:
    def line(cells: Iterable[Any]) -> str:
        return " & ".join(map(_latex_cell, cells)) + r" \\"

    kinds = "".join("l" if isinstance(cell, str) else "r" for cell in table.rows[0])
    body = r"\toprule", line(table.headings), r"\midrule", *map(line, table.rows), r"\bottomrule"
    return "\n".join([r"% Needs \usepackage{booktabs}.", rf"\begin{{tabular}}{{{kinds}}}", *body, r"\end{tabular}", ""])


def _latex_cell(cell: Any) -> str:
    if isinstance(cell, str):
        return " ".join("".join(each if each.isprintable() else " " for each in cell).split()).translate(_LATEX)
    return cell_text(cell).replace("-", "$-$")
