"""Makes Ctrl-C end a command quietly at any moment. Python loses it in some places, and libraries in others."""

import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType
from typing import Any

INTERRUPTED = 128 + signal.SIGINT
_RETRY_SECONDS = 0.05


@contextmanager
def heeding_ctrl_c() -> Iterator[None]:
    """Makes Ctrl-C reliably end the code in this context.

    A process that was told to ignore Ctrl-C, as a shell's background job is, still ignores it.
    """
    is_main = threading.current_thread() is threading.main_thread()
    if not is_main or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        yield
        return
    report = sys.unraisablehook

    def raise_again(unraisable: Any) -> None:
        """Repeats a Ctrl-C that was lost in a finaliser or a garbage collector's callback, which nothing escapes."""
        if unraisable.exc_type is KeyboardInterrupt:
            threading.Timer(_RETRY_SECONDS, signal.raise_signal, [signal.SIGINT]).start()
        else:
            report(unraisable)

    signal.signal(signal.SIGINT, _interrupt)
    sys.unraisablehook = raise_again
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)
        sys.unraisablehook = report


def _interrupt(number: int, frame: FrameType | None) -> None:
    while frame:
        if frame.f_code.co_filename.startswith("<frozen importlib"):
            os._exit(INTERRUPTED)  # a module may swallow the exception, or turn it into an ImportError
        frame = frame.f_back
    raise KeyboardInterrupt
