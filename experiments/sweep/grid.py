"""Reads a sweep's file. A list is an axis of the grid, and a table holds one algorithm's own settings."""

import hashlib
import itertools
import logging
import math
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from jaxcade.envs.options import Options
from jaxcade.envs.toml import read_toml
from jaxcade.experiments import algorithms
from jaxcade.experiments.run.config import (
    LIMITS,
    RunSettings,
    by_name,
    check_version,
    setting_name,
    split_settings,
)
from jaxcade.networks.validation import suggestion

MAX_RUNS = 2_000
_MAX_NAME = 120
_SYNONYMS = {"algorithms": "algorithm", "seeds": "seed"} | dict.fromkeys(("envs", "game", "games"), "env")
_SHARED_TABLES = "settings", "grid", "sweep"
_NOT_FOR_RUNS = {"address": "give it as --address", "out": "it belongs at the top, as one folder"}

Table = dict[str, Any]


class Cell(NamedTuple):
    """A cell is one run of the grid."""

    label: str
    digest: str
    """The digest hashes all that the cell sets but a shared limit.

    So the run is found again when the grid or that limit grows.
    """
    settings: Table


class Grid(NamedTuple):
    cells: list[Cell]
    out: str | None


def read_grid(path: Path) -> Grid:
    """Reads a sweep's file, and checks every run's settings, so that a mistake is found before the first starts."""
    shared, tables = _split(read_toml(path), path)
    check_version(shared, path)
    out = shared.pop("out", None)
    if not (out is None or (isinstance(out, str) and out)):
        raise ValueError(f"{path}: out must name one folder, not {out!r}")
    named = [_algorithm(str(each)) for each in _axis(shared.pop("algorithm", list(tables) or "dqn"), "algorithm", path)]
    for name in tables.keys() - set(named):
        raise ValueError(f"{path}: [{name}] is none of its algorithms. {suggestion(name, [*named, 'settings'])}")
    grids = [{"algorithm": name} | shared | tables.get(name, {}) for name in dict.fromkeys(named)]
    axes = [{name: _axis(value, name, path) for name, value in grid.items()} for grid in grids]
    if (size := sum(math.prod(map(len, each.values())) for each in axes)) > MAX_RUNS:
        raise ValueError(f"{path} describes {size:,} runs, and the limit is {MAX_RUNS:,}")
    cells = {cell.digest: cell for each in axes for cell in _cells(each, path, named)}
    return Grid(sorted(cells.values(), key=lambda cell: cell.settings["seed"]), out)


def _split(document: Table, path: Path) -> tuple[Table, dict[str, Table]]:
    """Splits a sweep's file into the shared settings and each algorithm's own."""
    shared = [(key, value) for key, value in document.items() if not _is_a_table(key, value)]
    tables = {}
    for table in document, *(each for each in document.values() if isinstance(each, dict)):
        for key, value in table.items():
            if setting_name(key) == "seeds" and type(value) is int:  # `train --seeds` is a count
                logging.getLogger(__name__).warning("%s: seeds = %d is that one seed; list several", path, value)
    for key, table in document.items():
        if _is_a_table(key, table) and setting_name(key) in _SHARED_TABLES:
            shared += table.items()
        elif _is_a_table(key, table):
            tables[_algorithm(key)] = by_name(table.items(), path, _name)
    return by_name(shared, path, _name), tables


def _is_a_table(key: str, value: Any) -> bool:
    """Returns whether an entry is a table of settings, as opposed to a value or the environment's arguments."""
    return isinstance(value, dict) and setting_name(key) != "env_args"


def _name(key: str) -> str:
    return _SYNONYMS.get(setting_name(key), setting_name(key))


def _algorithm(name: str) -> str:
    return name.strip() if ":" in name else name.strip().lower().replace("_", "-")


def _axis(value: Any, name: str, path: Path) -> list[Any]:
    if name == "env_args" and isinstance(value, dict):
        axes = [each if isinstance(each, list) else [each] for each in value.values()]
        if not 0 < math.prod(map(len, axes)) <= MAX_RUNS:
            raise ValueError(f"{path}: env_args must describe from 1 to {MAX_RUNS:,} runs")
        return [Options.of(dict(zip(value, each, strict=True))).arguments for each in itertools.product(*axes)]
    if name in ("env_args", "wrappers"):  # a list is one run's, and a list of lists is an axis
        return value if value and isinstance(value, list) and isinstance(value[0], list) else [value]
    values = value if isinstance(value, list) else [value]
    if not values or any(isinstance(each, dict | list) for each in values):
        raise ValueError(f"{path}: {name} must be a plain value, or a list of at least one")
    return values


def _cells(axes: dict[str, list[Any]], path: Path, named: list[str]) -> Iterator[Cell]:
    _check_names(axes, path, named)
    varied = [name for name in axes if len(axes[name]) > 1]
    for values in itertools.product(*axes.values()):
        given = {"seed": 0} | dict(zip(axes, values, strict=True))
        try:
            run, changes = split_settings(given, "it")
        except ValueError as error:
            raise ValueError(f"{path}: {error}") from error
        settings = {name: value for name, value in (run.values() | changes).items() if name in given}
        identity = sorted((name, value) for name, value in settings.items() if name in varied or name not in LIMITS)
        facts = [_fact(name, settings[name]) for name in varied if name not in ("env", "seed")]
        label = re.sub(r"[^\w.=]+", "-", "-".join([run.algorithm, Path(run.env).name, *facts]))[:_MAX_NAME]
        yield Cell(f"{label}-seed{run.seed}", hashlib.sha256(repr(identity).encode()).hexdigest()[:8], settings)


def _fact(name: str, value: Any) -> str:
    return "-".join(value or [f"no-{name}"]).replace("'", "") if isinstance(value, tuple) else f"{name}={value}"


def _check_names(axes: dict[str, list[Any]], path: Path, named: list[str]) -> None:
    algorithm = axes["algorithm"][0]
    known = [*RunSettings.declared(), *algorithms.settings_class(algorithm).declared()]
    for name in axes:
        if name in _NOT_FOR_RUNS:
            raise ValueError(f"{path} cannot set {name} for a run; {_NOT_FOR_RUNS[name]}")
        if name not in known:
            owners = [each for each in named if name in algorithms.settings_class(each).declared()]
            remedy = f"Put it under [{owners[0]}]." if owners else suggestion(name, [*known, *_SYNONYMS])
            raise ValueError(f"{path}: {algorithm} has no setting {name!r}. {remedy}")
