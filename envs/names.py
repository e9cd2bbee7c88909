"""Looks up what a user names: a game, a mod or an optional package."""

import difflib
import importlib
import re
from collections.abc import Collection
from types import ModuleType


def squash(name: str) -> str:
    """Returns a name in lower case and with only its letters and digits, as people spell the rest differently."""
    return re.sub(r"[\W_]", "", name).lower()


def closest(name: str, known: Collection[str], kind: str) -> str:
    """Returns the known name that differs from `name` only in its spelling, or raises with a suggestion."""
    by_squashed = {squash(each): each for each in known}
    if squash(name) in by_squashed:
        return by_squashed[squash(name)]
    nearest = difflib.get_close_matches(squash(name), by_squashed, n=1)
    advice = f"Did you mean {by_squashed[nearest[0]]}?" if nearest else f"Choose from {', '.join(sorted(known))}."
    raise ValueError(f"unknown {kind} {name!r}. {advice}")


def import_extra(module: str, extra: str) -> ModuleType:
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        if error.name != module:
            raise
        raise ImportError(f'{module} is not installed; in jaxcade\'s folder, run: pip install ".[{extra}]"') from error
