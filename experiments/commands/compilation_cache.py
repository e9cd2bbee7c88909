"""Keeps compiled programs between commands. Like all that is process-wide, only the command line sets it."""

import os
import platform
import warnings
import zlib
from contextlib import suppress
from pathlib import Path

from platformdirs import user_cache_path

_MAX_BYTES = 500_000_000
_WORTH_KEEPING_SECONDS = 0.02


def keep_compiled_programs() -> None:
    """It counts only before JAX is imported. A user's own JAX_COMPILATION_CACHE_DIR stands; an empty one means none."""
    if "JAX_COMPILATION_CACHE_DIR" in os.environ:
        return
    folder = user_cache_path("jaxcade") / f"compiled-{_processor()}"
    with suppress(OSError):  # a read-only home costs only time
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)  # what is in it gets run
        os.environ["JAX_COMPILATION_CACHE_DIR"] = str(folder)
        os.environ.setdefault("JAX_COMPILATION_CACHE_MAX_SIZE", str(_MAX_BYTES))
        os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", str(_WORTH_KEEPING_SECONDS))
        # After a kill or on a full disk. JAX then compiles the program as usual.
        warnings.filterwarnings("ignore", "Error (reading|writing) persistent compilation cache")


def _processor() -> str:
    """A cluster's machines share a home, and one's programs may use instructions that another lacks."""
    features = platform.machine()
    with suppress(OSError), Path("/proc/cpuinfo").open() as lines:
        features += next((line for line in lines if line.startswith(("flags", "Features"))), "")
    return f"{zlib.crc32(features.encode()):08x}"
