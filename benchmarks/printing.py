"""Markdown tables: printed a row at a time, or written into a page."""

import re
from collections.abc import Sequence
from pathlib import Path


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def header(*names: str) -> None:
    row(*names)
    row(*["---"] * len(names))


def style_for(score: float) -> str:
    return ",.2f" if abs(score) < 2 else ",.1f"


def with_margin(mean: float, interval: Sequence[float]) -> str:
    return f"**{mean:{style_for(mean)}}** ± {(interval[1] - interval[0]) / 2:{style_for(mean)}}"


def markdown(headings: list[str], rows: list[list]) -> str:
    return "".join(f"| {' | '.join(map(str, cells))} |\n" for cells in [headings, ["---"] * len(headings), *rows])


def rewrite(page: Path, name: str, table: str) -> None:
    """Replaces what stands between the page's marker of that name and the next end marker."""
    text = page.read_text("utf-8")
    start, end = re.search(f"<!-- {name} -->\n(.*?)<!-- end -->", text, re.DOTALL).span(1)
    page.write_text(text[:start] + table + text[end:], "utf-8")
