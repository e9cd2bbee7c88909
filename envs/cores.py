"""How many cores this process may keep busy."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np


def core_count() -> int:
    """Returns how many cores this process may run on, or fewer if `NPROC` says so, as XLA does for its threads."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    share = os.environ.get("NPROC", "")
    return min(cores, int(share) or cores) if share.isdecimal() else cores


@contextmanager
def on_share_of_cores(index: int, count: int) -> Iterator[None]:
    """Restricts the block to one of `count` shares of the cores, which a process started within it inherits."""
    if not hasattr(os, "sched_setaffinity"):
        yield
        return
    cores = sorted(os.sched_getaffinity(0))
    shares = np.array_split(cores, min(count, len(cores)))
    os.sched_setaffinity(0, shares[index % len(shares)].tolist())
    try:
        yield
    finally:
        os.sched_setaffinity(0, cores)
