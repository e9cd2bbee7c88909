"""Runs a sweep's jobs on a Ray cluster, whose machines share the sweep's folder."""

import math
import signal
import time
from typing import Any

from jaxcade.experiments.run.gpus import variables_for
from jaxcade.experiments.sweep.job import SAVING_SECONDS, Job, stop_all
from jaxcade.experiments.sweep.local import POLL_SECONDS
from jaxcade.handlers.loops.asynchronous.ray_actors import connect, ray


class RayRunner:
    """Ray starts a job again if its machine is lost, and the job then resumes."""

    def __init__(self, most_jobs: int, cores_per_run: int | None, address: str) -> None:
        cpus = connect(address)
        largest = max(int(node["Resources"].get("CPU", 0)) for node in ray.nodes() if node["Alive"])
        self._cores = cores = cores_per_run or max(1, min(cpus // max(most_jobs, 1), largest))
        if 0 < largest < cores:
            raise ValueError(f"--cores-per-run is {cores}, and the cluster's largest machine has {largest} CPUs")
        gpus = ray.cluster_resources().get("GPU", 0) * cores / max(cpus, 1)
        self._gpu_share = gpus and math.floor(1000 / math.ceil(1 / gpus)) / 1000  # so that whole runs fill a GPU
        self._task = ray.remote(num_cpus=cores, num_gpus=self._gpu_share, max_retries=2)(_work)
        self._running: dict[Any, Job] = {}

    @property
    def has_room(self) -> bool:
        """Returns whether the cluster has room. One job more may wait, by which a cluster that can grow does so."""
        return len(self._running) <= ray.cluster_resources().get("CPU", 0) // self._cores

    @property
    def running(self) -> list[Job]:
        return list(self._running.values())

    def start(self, job: Job) -> None:
        self._running[self._task.remote(job, self._cores, self._gpu_share or 1)] = job

    def cancel(self, job: Job) -> None:
        for task in [task for task, each in self._running.items() if each is job]:
            ray.cancel(task)

    def endings(self) -> list[tuple[Job, str]]:
        return [
            (self._running.pop(each), _failure(each)) for each in ray.wait(list(self._running), timeout=POLL_SECONDS)[0]
        ]

    def close(self) -> None:
        for each in reversed(self._running):  # first those that wait, or they would take the freed CPUs
            ray.cancel(each)
        if self._running:
            ray.wait(list(self._running), num_returns=len(self._running), timeout=SAVING_SECONDS)


def _failure(task: Any) -> str:
    try:
        return ray.get(task)
    except ray.exceptions.RayError as error:
        return str(error).strip().splitlines()[-1]


def _work(job: Job, cores: int, gpu_share: float) -> str:
    # A cluster that a script started in the background ignores SIGINT, and with it every cancellation.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    process = job.start(cores, variables_for([], gpu_share))  # Ray has said which GPU
    try:
        while process.poll() is None:  # in short naps, as Ray cancels a task by KeyboardInterrupt
            time.sleep(POLL_SECONDS)
    finally:
        stop_all([process])
    return job.conclude(process.returncode)
