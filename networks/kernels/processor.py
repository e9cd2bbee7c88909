"""What tells one processor from another, without loading JAX or asking a compiler."""

import platform
import zlib
from contextlib import suppress
from pathlib import Path


def processor_digest() -> str:
    """Returns a hash of the processor's features.

    A cluster's machines share a home folder, and one's programs may use instructions that another lacks.
    """
    features = platform.machine()
    with suppress(OSError), Path("/proc/cpuinfo").open() as lines:
        features += next((line for line in lines if line.startswith(("flags", "Features"))), "")
    return f"{zlib.crc32(features.encode()):08x}"
