"""Keeps compiled programs between commands. Like all that is process-wide, only the command line sets it."""

import logging
import os
import re
import warnings
from contextlib import suppress
from pathlib import Path
from typing import Any

from platformdirs import user_cache_path

from jaxcade.networks.kernels.processor import processor_digest

_MAX_BYTES = 500_000_000
_WORTH_KEEPING_SECONDS = 0.02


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
        os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", str(_WORTH_KEEPING_SECONDS))
        _report_trouble_once(folder)
        trim(folder, _MAX_BYTES)


def trim(folder: Path, room: int) -> None:
    """Removes the programs that were used least recently, until the others fit the room.

    JAX can do this too, but it then lists the whole folder for every program, which takes longer than compiling one.
    """
    for entry in sorted(os.scandir(folder), key=lambda entry: -entry.stat().st_atime):
        if (room := room - entry.stat().st_size) < 0:
            os.unlink(entry)


def _report_trouble_once(folder: Path) -> None:
    """Reduces JAX's warnings about the cache to one, and removes what it could not read, as a kill may tear an entry.

    JAX warns for each program that it cannot read or write there, and compiles it as usual.
    """
    show, has_warned = warnings.showwarning, False

    def show_briefly(message: Any, *place: Any, **options: Any) -> None:
        nonlocal has_warned
        if "persistent compilation cache" not in str(message):
            return show(message, *place, **options)
        if program := re.search(r"reading .* entry for '(\w+)'", str(message)):
            for entry in folder.glob(f"{program[1]}-*"):
                entry.unlink(missing_ok=True)
        if not has_warned:
            has_warned, advice = True, "This costs only time; if it comes again, make room on the disk or delete"
            logging.getLogger(__name__).warning("%s. %s %s", message, advice, folder)

    warnings.showwarning = show_briefly
