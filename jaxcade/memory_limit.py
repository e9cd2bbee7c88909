"""How much memory this process may use."""

from pathlib import Path

import psutil

_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def memory_limit() -> int:
    """Returns the machine's bytes of memory, or the container's where that is less."""
    texts = [path.read_text().strip() for path in map(Path, _CONTAINER_LIMITS) if path.exists()]
    return min([psutil.virtual_memory().total, *(int(text) for text in texts if text.isdigit())])


def device_memory() -> int:
    """Returns the bytes of memory that JAX's first device has, which on a CPU are the machine's."""
    import jax

    return (jax.local_devices()[0].memory_stats() or {}).get("bytes_limit") or memory_limit()
