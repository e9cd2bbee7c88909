"""Turns a signal into a request that a loop can answer between steps."""

import os
import signal
import socket
import sys
import threading
import time
import traceback
from types import FrameType
from typing import Self

from jaxcade.envs.checks import BrokenEnvironment

_ECHO_SECONDS = 1.0
PATIENCE_SECONDS = 10.0
_CALLERS_OF_GAMES = "jaxcade.envs.gym.environment", "jaxcade.envs.multi.zoo"


class StopRequest:
    """A stop request notes Ctrl-C, SIGTERM or a closed terminal, so that training can stop between steps.

    An environment that then does not answer is given up as broken. Another Ctrl-C acts at once, unless it comes so
    soon that a wrapper may have passed the first one on. So does another SIGTERM, after more patience.
    """

    def __init__(self) -> None:
        self.signal: int | None = None
        self._is_hung, self._has_ended = False, threading.Event()

    def __enter__(self) -> Self:
        numbers = [signal.SIGINT, signal.SIGTERM]
        if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # nohup ignores it
            numbers.append(signal.SIGHUP)
        hears_signals = threading.current_thread() is threading.main_thread()
        self._handlers = {number: signal.signal(number, self._note) for number in numbers if hears_signals}
        if hears_signals:  # Python calls no handler while C code hangs, but it still writes to this socket
            heard, self._alarm = socket.socketpair()
            self._alarm.setblocking(False)
            self._earlier_alarm = signal.set_wakeup_fd(self._alarm.fileno(), warn_on_full_buffer=False)
            threading.Thread(target=self._listen, args=(heard, threading.get_ident()), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._has_ended.set()
        if self._handlers:
            signal.set_wakeup_fd(self._earlier_alarm)
            self._alarm.close()
        for number, handler in self._handlers.items():
            signal.signal(number, handler)

    def _note(self, number: int, frame: FrameType | None) -> None:
        if self.signal is None:
            self.signal, self._noted_at = number, time.monotonic()
        elif self._is_hung:
            self._is_hung = False
            if _call_of_a_game(frame):
                raise BrokenEnvironment(f"it hangs, and has not answered {PATIENCE_SECONDS:g} s after a signal to stop")
        elif number == signal.SIGINT and time.monotonic() - self._noted_at > _ECHO_SECONDS:
            raise KeyboardInterrupt
        elif number == signal.SIGTERM and time.monotonic() - self._noted_at > PATIENCE_SECONDS:
            raise SystemExit(128 + number)

    def _listen(self, heard: socket.socket, thread: int) -> None:
        with heard:
            while (byte := heard.recv(1)) and byte[0] not in self._handlers:
                pass
            if byte:
                self._watch(thread, byte[0])

    def _watch(self, thread: int, number: int) -> None:
        """Signals that thread again if it stays in one call of an environment, and at last ends the process."""
        call = _call_of_a_game(sys._current_frames()[thread])
        while not self._has_ended.wait(PATIENCE_SECONDS):
            earlier, call = call, _call_of_a_game(sys._current_frames()[thread])
            if call and call is earlier and self._is_hung:
                os.write(2, b"the environment hangs in compiled code; the run keeps its last saved state\n")
                os._exit(128 + number)
            if call and call is earlier:
                self._is_hung = True
                if hasattr(signal, "pthread_kill"):
                    signal.pthread_kill(thread, number)  # which also wakes it from a sleep or a read
                else:
                    signal.raise_signal(number)


def _call_of_a_game(frame: FrameType | None) -> FrameType | None:
    frames = (each for each, _ in traceback.walk_stack(frame))
    return next((each for each in frames if each.f_globals.get("__name__") in _CALLERS_OF_GAMES), None)
