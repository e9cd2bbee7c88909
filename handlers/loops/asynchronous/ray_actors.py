"""Workers as actors on a Ray cluster. Ray ends them when their host dies."""

import logging
import multiprocessing
import os
import signal
import socket
import threading
from contextlib import suppress
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from jaxcade.envs.names import import_extra
from jaxcade.handlers.loops.asynchronous.processes import become_a_worker
from jaxcade.handlers.loops.asynchronous.protocol import END
from jaxcade.handlers.loops.asynchronous.worker_pool import Worker, WorkerPool, run_job

if TYPE_CHECKING:
    import ray
else:
    ray = import_extra("ray", "ray")

_CONNECT_SECONDS = 5
_log = logging.getLogger(__name__)


def connect(address: str) -> int:
    """Joins a running cluster, unless this program has joined one already. Returns the number of its CPUs."""
    if not ray.is_initialized():
        if address != "auto":
            _knock(address)
        os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
        handler = signal.getsignal(signal.SIGTERM)
        try:
            ray.init(address, logging_level=logging.ERROR)
        except ray.exceptions.AuthenticationError:
            raise  # its message gives the remedy
        except ConnectionError as error:
            raise ConnectionError(f"found no Ray cluster at {address}; start one with `jaxcade ray`") from error
        if signal.getsignal(signal.SIGTERM) is not handler:  # Ray's own would exit without saving
            signal.signal(signal.SIGTERM, handler)
    return int(ray.cluster_resources().get("CPU", 0))


def _knock(address: str) -> None:
    """Raises an error at once if nothing listens at the address, as Ray itself would go on trying for minutes."""
    try:
        parts = urlsplit(address if "://" in address else f"//{address}")
        host, port = parts.hostname, parts.port
    except ValueError:
        host = port = None
    if not host or not port:
        raise ValueError(f"address must be HOST:PORT, ray://HOST:PORT or auto, not {address!r}")
    try:
        socket.create_connection((host, port), _CONNECT_SECONDS).close()
    except OSError as error:
        raise ConnectionError(
            f"found no Ray cluster at {address} ({error.strerror or error}); start one with `jaxcade ray`"
        ) from error


class RayWorkerPool(WorkerPool):
    def _launch(self, index: int, job: bytes) -> Worker:
        if index == int(ray.cluster_resources().get("CPU", 0)):
            _log.warning("the cluster has CPUs for %d of %d workers; the others wait until it grows", index, self.size)
        return _RayWorker(index, ray.remote(num_cpus=1)(_Actor).remote(job))

    def _wait(self, workers: list[Any], seconds: float) -> list[Worker]:
        listening = {worker.listen(): worker for worker in workers}
        ray.wait(list(listening), timeout=seconds)
        return [listening[each] for each in ray.wait(list(listening), num_returns=len(listening), timeout=0)[0]]


class _RayWorker(Worker):
    """This worker is a Ray actor, which takes calls in order, so a reply must be sent before the host listens again."""

    def __init__(self, index: int, actor: Any) -> None:
        super().__init__(index)
        self._actor = actor
        self._next_message: Any = None
        self._ending: Any = None
        self._cause = ""

    def listen(self) -> Any:
        self._next_message = self._next_message or self._actor.listen.remote()
        return self._next_message

    def send(self, message: Any) -> None:
        if message is END:
            self._ending = self._actor.end.remote()
        else:
            self._actor.tell.remote(message)

    def stop(self, seconds: float) -> str:
        if self._ending:
            ray.wait([self._ending], timeout=seconds)
        ray.kill(self._actor)
        return f"was lost: {self._cause}"

    def _read(self) -> Any:
        message, self._next_message = self.listen(), None
        try:
            return ray.get(message)
        except ray.exceptions.RayError as error:
            self._cause = str(error).strip()
            raise EOFError from error


class _Actor:
    """This actor runs a job in a thread, and carries its messages."""

    def __init__(self, job: bytes) -> None:
        become_a_worker(cores=1)
        self._pipe, far = multiprocessing.Pipe()
        threading.Thread(target=self._run, args=(job, far), daemon=True).start()

    def _run(self, job: bytes, pipe: Any) -> None:
        with pipe:
            run_job(job, pipe)

    def listen(self) -> Any:
        return self._pipe.recv()

    def tell(self, message: Any) -> None:
        self._pipe.send(message)

    def end(self) -> None:
        with suppress(EOFError, OSError):
            self.tell(END)
            while True:
                self.listen()
