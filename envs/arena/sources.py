"""Finds the arenas that a path or a name stands for."""

import os
from pathlib import Path

from jaxcade.envs.arena.config import ArenaConfig
from jaxcade.envs.arena.curriculum import CURRICULA, curriculum
from jaxcade.envs.arena.env import Arena
from jaxcade.envs.arena.plan import ArenaPlan, openings
from jaxcade.envs.spec import ArenaProtocol

MAX_FILES = 10_000
_SUFFIXES = (".yaml", ".yml")


def arena_in(path: str | os.PathLike, protocol: ArenaProtocol | None = None) -> Arena:
    return Arena.of(plans_in(path), protocol)


def plans_in(path: str | os.PathLike) -> list[ArenaPlan]:
    """Returns the arenas of a file, a folder's files or a built-in curriculum that an episode may start in."""
    if str(path).lower() in CURRICULA:
        return curriculum(str(path).lower())
    return [plan for file in files_in(path) for plan in openings(ArenaConfig(file).arenas.values())]


def from_anywhere(path: str) -> str:
    """Returns a form of the path that holds in any working folder.

    A curriculum's name wins over a file's, which ./ then marks.
    """
    return path.lower() if path.lower() in CURRICULA or not path else str(Path(path).expanduser().absolute())


def files_in(path: str | os.PathLike) -> list[Path]:
    """Returns the file itself, or a folder's YAML files by name. Hidden files and subfolders are not read."""
    found = Path(path).expanduser()
    if not os.fspath(path) or not found.exists():
        raise FileNotFoundError(
            f"there is no arena file or folder {os.fspath(path)!r}; the built-in ones are {', '.join(CURRICULA)}"
        )
    if not found.is_dir():
        return [found]
    files = sorted(each for each in found.iterdir() if each.suffix.lower() in _SUFFIXES and each.name[0] != ".")
    if not 1 <= len(files) <= MAX_FILES:
        raise ValueError(f"{path} holds {len(files):,} .yaml or .yml files, and must hold from 1 to {MAX_FILES:,}")
    return files
