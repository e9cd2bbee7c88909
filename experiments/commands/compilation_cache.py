"""Keeps compiled programs between commands. Like all that is process-wide, only the command line sets it."""

import logging
import os
import warnings
from contextlib import suppress
from pathlib import Path
from typing import Any

import filelock
from platformdirs import user_cache_path

from jaxcade.networks.kernels.processor import processor_digest

_MAX_BYTES = 500_000_000
_WORTH_KEEPING_SECONDS = 0.02
_LOCK_SECONDS = 2


def keep_compiled_programs() -> None:
    """Turns on JAX's compilation cache, which works only before JAX is imported.

    A user's own JAX_COMPILATION_CACHE_DIR stands, and an empty one means no cache.
    """
    if "JAX_COMPILATION_CACHE_DIR" in os.environ:
        return
    folder = user_cache_path("jaxcade") / f"compiled-{processor_digest()}"
    with suppress(OSError):  # a read-only home costs only time
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)  # what is in it gets run
        os.environ["JAX_COMPILATION_CACHE_DIR"] = str(folder)
        os.environ.setdefault("JAX_COMPILATION_CACHE_MAX_SIZE", str(_MAX_BYTES))
        os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", str(_WORTH_KEEPING_SECONDS))
        _report_trouble_once(folder)
        _remove_unfinished_entries(folder)


def _remove_unfinished_entries(folder: Path) -> None:
    """Removes the cache entries that have no access time.

    JAX writes an entry and then its time. After a kill between the two, it would fail to write any other.
    """
    with filelock.FileLock(folder / ".lockfile", timeout=_LOCK_SECONDS):
        names = set(os.listdir(folder))
        for name in names:
            if name.endswith("-cache") and f"{name.removesuffix('-cache')}-atime" not in names:
                (folder / name).unlink()


def _report_trouble_once(folder: Path) -> None:
    """Reduces JAX's warnings about the cache to one.

    JAX warns for each program that it cannot read or write there, and compiles it as usual.
    """
    show, has_warned = warnings.showwarning, False

    def show_briefly(message: Any, *place: Any, **options: Any) -> None:
        nonlocal has_warned
        if "persistent compilation cache" not in str(message):
            show(message, *place, **options)
        elif not has_warned:
            has_warned, advice = True, "This costs only time; if it comes again, make room on the disk or delete"
            logging.getLogger(__name__).warning("%s. %s %s", message, advice, folder)

    warnings.showwarning = show_briefly
