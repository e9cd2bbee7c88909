"""Workers as processes on this machine."""

import multiprocessing
import os
from collections.abc import Callable
from contextlib import suppress
from multiprocessing import connection
from typing import Any

import jax
import numpy as np

from jaxcade.envs.cores import core_count, on_share_of_cores
from jaxcade.envs.spawning import end_with_the_host, spawn
from jaxcade.handlers.loops.asynchronous.shared_pipe import SharedPipe
from jaxcade.handlers.loops.asynchronous.worker_pool import Job, Worker, WorkerPool, run_job
from jaxcade.handlers.process.allocator import keep_freed_memory


class ProcessWorkerPool(WorkerPool):
    """This pool runs its workers as processes on this machine. `array_bytes` is the size of the weights."""

    def __init__(self, size: int, new_job: Callable[[int], Job], array_bytes: int) -> None:
        self._array_bytes = array_bytes
        super().__init__(size, new_job)

    def _launch(self, index: int, job: bytes) -> Worker:
        near, far = SharedPipe.pair(self._array_bytes)
        # As an argument, a large job would hold the host up until the new process had imported JAX.
        shared_job = multiprocessing.RawArray("B", len(job))
        np.frombuffer(shared_job, np.uint8)[:] = np.frombuffer(job, np.uint8)
        cores = max(1, core_count() // self.size)
        with on_share_of_cores(index, self.size):
            process = spawn(_main, shared_job, far, cores)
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
    run_job(bytes(job), pipe)


def become_a_worker(cores: int | None = None) -> None:
    """Makes a worker's process-wide settings. It must come before JAX's first computation."""
    if cores:
        os.environ["NPROC"] = str(cores)
    jax.config.update("jax_platforms", "cpu")  # a GPU is the host's, and has no room for a context for each worker
    keep_freed_memory()
    end_with_the_host()
