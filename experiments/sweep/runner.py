"""Where the jobs of a sweep or a search run."""

from collections import deque
from collections.abc import Generator, Sequence
from typing import Protocol

from jaxcade.experiments.sweep.job import Job
from jaxcade.experiments.sweep.local import LocalRunner
from jaxcade.handlers.process.stop_request import StopRequest


class Runner(Protocol):
    @property
    def has_room(self) -> bool:
        """Returns whether another job would start at once."""

    @property
    def running(self) -> list[Job]: ...

    def start(self, job: Job) -> None: ...

    def cancel(self, job: Job) -> None:
        """Tells a job to save and stop. It is among the `endings` when it has."""

    def endings(self) -> list[tuple[Job, str]]:
        """Waits a moment, and returns the jobs that have ended, each with why it failed or else an empty string."""

    def close(self) -> None:
        """Has all jobs save and stop, and waits for that."""


def runner_for(most_jobs: int, cores_per_run: int | None, address: str | None) -> Runner:
    if address:
        from jaxcade.experiments.sweep.on_ray import RayRunner

        return RayRunner(most_jobs, cores_per_run, address)
    return LocalRunner(most_jobs, cores_per_run)


def run_all(jobs: Sequence[Job], runner: Runner, stop: StopRequest) -> Generator[tuple[Job, str], None, None]:
    """Yields each job as it ends, with why it failed, until all have ended or a signal comes."""
    waiting = deque(jobs)
    for job in jobs:
        job.prepare()
    while (waiting or runner.running) and not stop.signal:
        while waiting and runner.has_room:
            runner.start(waiting.popleft())
        yield from runner.endings()
