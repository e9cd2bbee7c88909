"""Turns a signal into a request that a loop can answer between steps."""

import signal
import threading
import time
from types import FrameType
from typing import Self

_ECHO_SECONDS = 1.0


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
