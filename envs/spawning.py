"""Starts a helper process that needs no guard in the user's script, and that leaves signals to its host."""

import multiprocessing
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from multiprocessing import resource_tracker
from types import ModuleType
from typing import Any

_ORPHAN_SECONDS = 2
_TERMINAL_SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGHUP") if hasattr(signal, name)]
"""These signals reach the whole process group, and it is for the host to answer them."""


def spawn(function: Callable, *arguments: Any) -> Any:
    """Starts a process that calls the function. It is spawned, as a fork would deadlock in JAX."""
    process = multiprocessing.get_context("spawn").Process(target=_main, args=(function, *arguments), daemon=True)
    with _deaf_to_the_terminal(), _without_the_script():
        process.start()
    return process


def _main(function: Callable, *arguments: Any) -> None:
    multiprocessing.current_process().daemon = False  # an environment may have processes of its own
    function(*arguments)


def end_with_the_host() -> None:
    """Makes this process exit soon after its host does, as it may be too busy to notice that the host is gone."""
    if host := multiprocessing.parent_process():
        threading.Thread(target=_follow, args=(host,), daemon=True).start()


def _follow(host: Any) -> None:
    host.join()
    time.sleep(_ORPHAN_SECONDS)
    os._exit(1)


@contextmanager
def _without_the_script() -> Iterator[None]:
    """Hides the main module within the block, as a spawned process would run it again.

    A job brings what it needs of that module by value.
    """
    script, sys.modules["__main__"] = sys.modules["__main__"], ModuleType("__main__")
    try:
        yield
    finally:
        sys.modules["__main__"] = script


@contextmanager
def _deaf_to_the_terminal() -> Iterator[None]:
    """Blocks the terminal's signals within the block.

    A new process inherits blocked signals too, so that not even its imports can be interrupted.
    """
    if not hasattr(signal, "pthread_sigmask"):
        yield
        return
    resource_tracker.ensure_running()  # starting it unblocks signals
    before = signal.pthread_sigmask(signal.SIG_BLOCK, _TERMINAL_SIGNALS)
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)
