"""Keeps workers running, wherever they are: replaces those that die, and passes their errors on."""

import logging
import pickle
import time
import traceback
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

import cloudpickle

from jaxcade.envs.checks import BrokenEnvironment
from jaxcade.handlers.loops.asynchronous.protocol import END

Job = Callable[[Any], None]
"""A job is all that a worker does, given its end of the pipe."""

MAX_WORKERS = 1024
_MAX_FALSE_STARTS = 3
_log = logging.getLogger(__name__)


class WorkerError(RuntimeError):
    """A worker raised an exception, whose traceback is in the message, or it could not start."""


class _Farewell(NamedTuple):
    """A farewell is a worker's last message, unless it is killed."""

    traceback: str | None = None


def run_job(job: bytes, pipe: Any) -> None:
    """Runs a pickled job in a worker, and then sends the host a farewell with any error."""
    try:
        pickle.loads(job)(pipe)
        farewell = _Farewell()
    except BrokenEnvironment as error:
        farewell = _Farewell(str(error))
    except BaseException:
        farewell = _Farewell(traceback.format_exc())
    with suppress(OSError):  # the host is gone
        pipe.send(farewell)


class Worker(ABC):
    """A `Worker` is the host's end of a worker's pipe."""

    def __init__(self, index: int) -> None:
        self.index = index
        self.has_spoken = self.is_lost = self.is_finished = False

    def recv(self) -> Any:
        """Returns the worker's next message. Raises EOFError if it has ended, and WorkerError if it has failed."""
        try:
            message = self._read()
        except (EOFError, OSError):
            self.is_lost = not self.is_finished
            raise EOFError from None
        self.has_spoken = True
        if not isinstance(message, _Farewell):
            return message
        self.is_finished = True
        if message.traceback:
            raise WorkerError(f"worker {self.index} failed.\n{message.traceback.rstrip()}")
        raise EOFError

    @abstractmethod
    def send(self, message: Any) -> None:
        """Sends the worker a message. It never waits, and never fails for a worker that has ended."""

    @abstractmethod
    def stop(self, seconds: float) -> str:
        """Waits up to `seconds` for the worker to end, and then kills it. Returns how it ended, in words."""

    @abstractmethod
    def _read(self) -> Any: ...


class WorkerPool(ABC):
    """A pool keeps `size` workers running, and replaces those that die.

    `new_job(index)` is asked each time that a worker starts, so a replacement begins from the present.
    """

    def __init__(self, size: int, new_job: Callable[[int], Job]) -> None:
        self.size, self._new_job = size, new_job
        self.workers: list[Any] = []
        self._false_starts = [0] * size
        try:
            for index in range(size):
                self.workers.append(self._start(index))
        except BaseException:
            self.close(0)
            raise

    @property
    def is_finished(self) -> bool:
        return all(worker.is_finished for worker in self.workers)

    def ready(self, seconds: float) -> list[Worker]:
        """Replaces lost workers, waits up to `seconds`, and returns the workers that have a message."""
        for worker in self.workers:
            if worker.is_lost:
                self._replace(worker)
        return self._wait([worker for worker in self.workers if not worker.is_finished], seconds)

    def dismiss(self) -> None:
        for worker in self.workers:
            worker.send(END)

    def close(self, seconds: float) -> None:
        """Stops the workers, after giving them `seconds` in all to end by themselves."""
        deadline = time.monotonic() + seconds
        self.dismiss()
        for worker in self.workers:
            worker.stop(max(0, deadline - time.monotonic()))
            worker.is_lost, worker.is_finished = False, True

    def _replace(self, worker: Worker) -> None:
        index, how = worker.index, worker.stop(1)
        self._false_starts[index] = 0 if worker.has_spoken else self._false_starts[index] + 1
        if self._false_starts[index] == _MAX_FALSE_STARTS:
            raise WorkerError(f"worker {index} could not start, {_MAX_FALSE_STARTS} times in a row. It {how}")
        _log.warning("starting another worker %d, as it %s", index, how)
        self.workers[index] = self._start(index)

    def _start(self, index: int) -> Worker:
        try:  # by value, so that a lambda or a class from a notebook will do
            job = cloudpickle.dumps(self._new_job(index))
        except (pickle.PicklingError, TypeError) as error:
            raise WorkerError(f"the learner and its environment cannot be sent to a worker: {error}") from error
        return self._launch(index, job)

    @abstractmethod
    def _launch(self, index: int, job: bytes) -> Worker: ...

    @abstractmethod
    def _wait(self, workers: list[Any], seconds: float) -> list[Worker]: ...
