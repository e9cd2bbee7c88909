"""Runs a sweep's jobs on a Ray cluster, whose machines share the sweep's folder."""

import math
import signal
import time
from collections.abc import Generator, Sequence

from jaxcade.experiments.run.gpus import variables_for
from jaxcade.experiments.sweep.job import SAVING_SECONDS, Job, stop_all
from jaxcade.experiments.sweep.local import POLL_SECONDS
from jaxcade.handlers.loops.asynchronous.ray_actors import connect, ray
from jaxcade.handlers.process.stop_request import StopRequest


def run_on_ray(
    jobs: Sequence[Job], cores_per_run: int | None, stop: StopRequest, address: str
) -> Generator[tuple[Job, str], None, None]:
    """Yields each job as it ends, with why it failed, as `run_here` does.

    Ray starts a job again if its machine is lost, and the job then resumes.
    """
    cpus = connect(address)
    largest = max(int(node["Resources"].get("CPU", 0)) for node in ray.nodes() if node["Alive"])
    cores = cores_per_run or max(1, min(cpus // max(len(jobs), 1), largest))
    if 0 < largest < cores:
        raise ValueError(f"--cores-per-run is {cores}, and the cluster's largest machine has {largest} CPUs")
    gpus = min(1, ray.cluster_resources().get("GPU", 0) * cores / max(cpus, 1))
    gpus = gpus and 1 / math.ceil(1 / gpus)  # so that whole numbers of runs fill a GPU
    task = ray.remote(num_cpus=cores, num_gpus=math.floor(gpus * 1000) / 1000, max_retries=2)(_work)
    running = {task.remote(job, cores, gpus or 1): job for job in jobs}
    try:
        while running and not stop.signal:
            for done in ray.wait(list(running), timeout=POLL_SECONDS)[0]:
                job = running.pop(done)
                try:
                    failure = ray.get(done)
                except ray.exceptions.RayError as error:
                    failure = str(error).strip().splitlines()[-1]
                yield job, failure
    finally:
        for each in reversed(running):  # first those that wait, or they would take the freed CPUs
            ray.cancel(each)
        if running:
            ray.wait(list(running), num_returns=len(running), timeout=SAVING_SECONDS)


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
