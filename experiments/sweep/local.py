"""Runs a sweep's jobs on this machine, each on its own share of the cores."""

import subprocess
import time

from jaxcade.envs.cores import core_count, on_share_of_cores
from jaxcade.experiments.run.gpus import share_of_gpus, variables_for
from jaxcade.experiments.sweep.job import Job, stop_all
from jaxcade.handlers.loops.compiled.devices import SHARERS

POLL_SECONDS = 0.1


class LocalRunner:
    def __init__(self, most_jobs: int, cores_per_run: int | None) -> None:
        self._lanes = max(1, min(most_jobs, core_count() // (cores_per_run or 1)))
        self._cores = min(cores_per_run or core_count() // self._lanes, core_count())
        self._running: dict[int, tuple[Job, subprocess.Popen]] = {}

    @property
    def has_room(self) -> bool:
        return len(self._running) < self._lanes

    @property
    def running(self) -> list[Job]:
        return [job for job, _ in self._running.values()]

    def start(self, job: Job) -> None:
        lane = min(set(range(self._lanes)) - self._running.keys())
        with on_share_of_cores(lane, self._lanes):
            self._running[lane] = job, job.start(self._cores, _share_of_memory(lane, self._lanes))

    def cancel(self, job: Job) -> None:
        for each, process in self._running.values():
            if each is job and process.stdin:
                process.stdin.close()

    def endings(self) -> list[tuple[Job, str]]:
        time.sleep(POLL_SECONDS)
        lanes = [lane for lane, (_, process) in self._running.items() if process.poll() is not None]
        ended = list(map(self._running.pop, lanes))
        stop_all([process for _, process in ended])
        return [(job, job.conclude(process.returncode)) for job, process in ended]

    def close(self) -> None:
        stop_all([process for _, process in self._running.values()])


def _share_of_memory(lane: int, lanes: int) -> dict[str, str]:
    """Returns the variables by which a run counts only its own share of the memory, which all would else find free."""
    return {SHARERS: str(lanes), **variables_for(*share_of_gpus(lane, lanes))}
