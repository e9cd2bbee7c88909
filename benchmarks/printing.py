"""Markdown tables: printed a row at a time, or written into a page."""

import re
from pathlib import Path


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def header(*names: str) -> None:
    row(*names)
    row(*["---"] * len(names))


def markdown(headings: list[str], rows: list[list]) -> str:
    return "".join(f"| {' | '.join(map(str, cells))} |\n" for cells in [headings, ["---"] * len(headings), *rows])


def rewrite(page: Path, name: str, table: str) -> None:
    """Replaces what stands between the page's marker of that name and the next end marker."""
    text = page.read_text("utf-8")
    start, end = re.search(f"<!-- {name} -->\n(.*?)<!-- end -->", text, re.DOTALL).span(1)
    page.write_text(text[:start] + table + text[end:], "utf-8")
