"""How much memory this process may use."""

import os
from pathlib import Path

import psutil

SHARERS = "JAXCADE_MEMORY_SHARERS"
"""A sweep sets this environment variable to the number of runs that it has going on this machine."""
_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def memory_limit() -> int:
    """Returns the machine's bytes of memory, or the container's where that is less, or a sweep's share of them."""
    texts = [path.read_text().strip() for path in map(Path, _CONTAINER_LIMITS) if path.exists()]
    whole = min([psutil.virtual_memory().total, *(int(text) for text in texts if text.isdigit())])
    return whole // int(os.environ.get(SHARERS, 1))
