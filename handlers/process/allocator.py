"""A process-wide setting, which is for the command line and its workers to make and never for an import."""

import ctypes
import platform

_M_TRIM_THRESHOLD, _M_TOP_PAD, _M_MMAP_THRESHOLD = -1, -2, -3


def keep_freed_memory() -> None:
    """Makes glibc keep the memory that is freed.

    By default glibc hands an update's large temporaries back to the system, and faults them in again.
    """
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_THRESHOLD, 32 << 20)  # the most that some versions accept
        mallopt(_M_MMAP_THRESHOLD, 256 << 20)
        mallopt(_M_TOP_PAD, 64 << 20)  # keeps the heaps of XLA's threads too
        mallopt(_M_TRIM_THRESHOLD, 1 << 30)
