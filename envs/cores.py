"""How many cores this process may keep busy."""

import os


def core_count() -> int:
    """Those that it may run on, or fewer if `NPROC` says so. XLA sizes its own threads the same way."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    share = os.environ.get("NPROC", "")
    return min(cores, int(share) or cores) if share.isdecimal() else cores
