"""Reads a run's logs as people leave them: sorted, saved by a spreadsheet, or torn by a kill."""

import csv
import json
import math
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from jaxcade.envs.text import decode

COLUMNS = ("step", "seconds", "score", "length")
INFO, EVAL_INFO = "info/", "eval_info/"
"""In a line of metrics, these prefixes come before the name of a number from the games' last `info`."""
OWN = "own/"
"""This prefix comes before the name of a metric that a callback has logged."""

Row = dict[str, Any]


class _Grouped(ValueError):
    """This error says that a log has thousands separators, so its scores could not be told from decimals."""


def read_games(path: Path) -> list[Row]:
    """Reads a log of games, finding the columns by name. Any other columns are the user's own, and come as text."""
    lines = [line for line in _lines(path) if not re.fullmatch(r'(?i)"?sep=."?|[,;\s]*', line)]
    separator = max(",;\t", key=lines[0].count) if lines else ","

    def cells(line: str) -> list[str]:
        return [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True))]

    # A sort may have moved the header.
    headers = {line for line in lines if "step" in line.lower() and "step" in map(str.lower, cells(line))}
    names = [name.lower() for name in cells(min(headers))] if headers else COLUMNS
    if lacking := [name for name in COLUMNS if name not in names]:
        raise ValueError(f"{path} has no column called {lacking[0]}; its header must have {', '.join(COLUMNS)}")

    def parse(line: str) -> Row:
        row: Row = dict(zip(names, cells(line), strict=True))
        if any(re.fullmatch(r"\d{1,3}([.,]\d{3})+", row[name]) for name in ("step", "length")):
            raise _Grouped(f"{path} has thousands separators, as in {line[:40]!r}; save it with plain numbers")
        numbers = {name: float(row[name] if separator == "," else row[name].replace(",", ".")) for name in COLUMNS}
        return {name: row[name] for name in row if name} | numbers

    return _in_order(path, [line for line in lines if line not in headers], parse)


def read_metrics(path: Path) -> list[Row]:
    return _in_order(path, _lines(path), json.loads)


def _lines(path: Path) -> list[str]:
    return [line for line in decode(path.read_bytes()).split("\n") if line.strip()] if path.exists() else []


def _in_order(path: Path, lines: list[str], parse: Callable[[str], Row]) -> list[Row]:
    """Parses the lines into rows in order of step. Only the last line can be torn; another unreadable one is damage."""
    rows = []
    for index, line in enumerate(lines):
        try:
            row = parse(line)
            if not math.isfinite(row["step"] + row["seconds"]):
                raise ValueError
            rows.append(row)
        except _Grouped:
            raise
        except (csv.Error, KeyError, OverflowError, RecursionError, TypeError, ValueError) as error:
            if index < len(lines) - 1:
                raise ValueError(f"{path} is damaged at {line[:40]!r}; mend or remove that line") from error
    return sorted(rows, key=lambda row: (row["step"], row["seconds"]))
