"""Process-wide matters, which are for the command line to settle and never for an import."""

import ctypes
import platform
import signal
import threading
import time
from types import FrameType
from typing import Self

# The interpreter has been busy since it started, so its CPU time says when that was.
STARTED = time.monotonic() - time.process_time()
_M_TRIM_THRESHOLD, _M_TOP_PAD, _M_MMAP_THRESHOLD = -1, -2, -3
_ECHO_SECONDS = 1.0


def keep_freed_memory() -> None:
    """By default glibc hands an update's large temporaries back to the system, and faults them in again."""
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_THRESHOLD, 32 << 20)  # the most that some versions accept
        mallopt(_M_MMAP_THRESHOLD, 256 << 20)
        mallopt(_M_TOP_PAD, 64 << 20)  # keeps the heaps of XLA's threads too
        mallopt(_M_TRIM_THRESHOLD, 1 << 30)


class StopRequest:
    """Notes Ctrl-C, SIGTERM or a closed terminal, so that training can stop between steps.

    Another Ctrl-C acts at once, unless it comes so soon that a wrapper may have passed the first one on.
    """

    def __init__(self) -> None:
        self.signal: int | None = None

    def __enter__(self) -> Self:
        numbers = [signal.SIGINT, signal.SIGTERM]
        if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # nohup ignores it
            numbers.append(signal.SIGHUP)
        hears_signals = threading.current_thread() is threading.main_thread()
        self._handlers = {number: signal.signal(number, self._note) for number in numbers if hears_signals}
        return self

    def __exit__(self, *_: object) -> None:
        for number, handler in self._handlers.items():
            signal.signal(number, handler)

    def _note(self, number: int, frame: FrameType | None) -> None:
        if self.signal is None:
            self.signal, self._noted_at = number, time.monotonic()
        elif number == signal.SIGINT and time.monotonic() - self._noted_at > _ECHO_SECONDS:
            raise KeyboardInterrupt
