"""Workers as processes on this machine. They are spawned, as a fork would deadlock in JAX."""

import multiprocessing
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from multiprocessing import connection, resource_tracker
from types import ModuleType
from typing import Any

import numpy as np

from jaxcade.envs.cores import core_count, on_share_of_cores
from jaxcade.handlers.asynchronous.crew import Crew, Job, Worker, run_job
from jaxcade.handlers.asynchronous.shared_pipe import SharedPipe
from jaxcade.handlers.process.allocator import keep_freed_memory

_ORPHAN_SECONDS = 2
_TERMINAL_SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGHUP") if hasattr(signal, name)]
"""They reach the whole process group, and it is for the host to answer them."""


class ProcessCrew(Crew):
    """`array_bytes` is the size of the weights."""

    def __init__(self, size: int, new_job: Callable[[int], Job], array_bytes: int) -> None:
        self._array_bytes = array_bytes
        super().__init__(size, new_job)

    def _launch(self, index: int, job: bytes) -> Worker:
        near, far = SharedPipe.pair(self._array_bytes)
        # As an argument, a large job would hold the host up until the new process had imported JAX.
        shared_job = multiprocessing.RawArray("B", len(job))
        np.frombuffer(shared_job, np.uint8)[:] = np.frombuffer(job, np.uint8)
        arguments = shared_job, far, max(1, core_count() // self.size)
        process = multiprocessing.get_context("spawn").Process(target=_main, args=arguments, daemon=True)
        with on_share_of_cores(index, self.size), _deaf_to_the_terminal(), _without_the_script():
            process.start()
        far.close()
        return _ProcessWorker(index, process, near, shared_job)

    def _wait(self, workers: list[Any], seconds: float) -> list[Worker]:
        ready: list[Any] = connection.wait(workers, seconds)
        for worker in workers:  # a child of a dead worker may hold its pipe open
            worker.is_lost = not worker.process.is_alive() and not worker.poll()
        return ready


class _ProcessWorker(Worker):
    def __init__(self, index: int, process: Any, pipe: SharedPipe, job: Any) -> None:
        super().__init__(index)
        self.process, self._pipe = process, pipe
        self._job = job  # held, so that its memory is not handed out again
        self.fileno, self.poll = pipe.fileno, pipe.poll

    def send(self, message: Any) -> None:
        with suppress(OSError):
            self._pipe.send(message)

    def stop(self, seconds: float) -> str:
        self.process.join(seconds)
        self.process.kill()
        self.process.join()
        self._pipe.close()
        status = self.process.exitcode
        return f"was killed by signal {-status}" if status < 0 else f"exited with status {status}"

    def _read(self) -> Any:
        return self._pipe.recv()


def _main(job: Any, pipe: SharedPipe, cores: int) -> None:
    become_a_worker(cores)
    multiprocessing.current_process().daemon = False  # an environment may have processes of its own
    run_job(bytes(job), pipe)


def become_a_worker(cores: int | None = None) -> None:
    """Settles what is process-wide. It must come before JAX's first computation."""
    if cores:
        os.environ["NPROC"] = str(cores)
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # workers share a GPU, if there is one
    keep_freed_memory()
    if host := multiprocessing.parent_process():
        threading.Thread(target=_follow, args=(host,), daemon=True).start()


def _follow(host: Any) -> None:
    """Ends a worker that is too busy to notice that its host is gone."""
    host.join()
    time.sleep(_ORPHAN_SECONDS)
    os._exit(1)


@contextmanager
def _without_the_script() -> Iterator[None]:
    """A spawned process would run the main module again. A job brings what it needs of that by value."""
    script, sys.modules["__main__"] = sys.modules["__main__"], ModuleType("__main__")
    try:
        yield
    finally:
        sys.modules["__main__"] = script


@contextmanager
def _deaf_to_the_terminal() -> Iterator[None]:
    """It inherits blocked signals too, so that not even its imports can be interrupted."""
    if not hasattr(signal, "pthread_sigmask"):
        yield
        return
    resource_tracker.ensure_running()  # starting it unblocks signals
    before = signal.pthread_sigmask(signal.SIG_BLOCK, _TERMINAL_SIGNALS)
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)
