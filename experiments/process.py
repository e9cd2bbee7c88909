"""Process-wide matters, which are for the command line to settle and never for an import."""

import ctypes
import platform
import signal
import time
from types import FrameType

# The interpreter has been busy since it started, so its CPU time says when that was.
_STARTED = time.monotonic() - time.process_time()
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


def seconds() -> float:
    """Since the process started."""
    return time.monotonic() - _STARTED


def keep_freed_memory() -> None:
    """By default glibc hands an update's large temporaries back to the system, and faults them in again."""
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_THRESHOLD, 32 << 20)
        mallopt(_M_TRIM_THRESHOLD, 1 << 30)


class StopRequest:
    """Notes Ctrl-C or SIGTERM, so that training can stop between steps. A second one acts at once."""

    def __init__(self) -> None:
        self.signal: int | None = None
        for number in signal.SIGINT, signal.SIGTERM:
            signal.signal(number, self._note)

    def _note(self, number: int, frame: FrameType | None) -> None:
        if self.signal:
            raise KeyboardInterrupt
        self.signal = number
