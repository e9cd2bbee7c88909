"""Runs a sweep's jobs on this machine, each on its own share of the cores."""

import subprocess
import time
from collections.abc import Generator, Sequence

from jaxcade.envs.cores import core_count, on_share_of_cores
from jaxcade.experiments.run.gpus import share_of_gpus, variables_for
from jaxcade.experiments.sweep.job import Job, stop_all
from jaxcade.handlers.process.stop_request import StopRequest
from jaxcade.handlers.replay.memory_limit import SHARERS

POLL_SECONDS = 0.1


def run_here(
    jobs: Sequence[Job], cores_per_run: int | None, stop: StopRequest
) -> Generator[tuple[Job, str], None, None]:
    """Yields each job as it ends, with why it failed. After a signal, those that are running save and end."""
    lanes = max(1, min(len(jobs), core_count() // (cores_per_run or 1)))
    cores, waiting = min(cores_per_run or core_count() // lanes, core_count()), list(reversed(jobs))
    running: dict[int, tuple[Job, subprocess.Popen]] = {}
    try:
        while (waiting or running) and not stop.signal:
            for lane in range(lanes):
                if lane not in running and waiting:
                    job = waiting.pop()
                    with on_share_of_cores(lane, lanes):
                        running[lane] = job, job.start(cores, _share_of_memory(lane, lanes))
            time.sleep(POLL_SECONDS)
            for lane, (job, process) in list(running.items()):
                if process.poll() is not None:
                    stop_all([running.pop(lane)[1]])
                    yield job, job.conclude(process.returncode)
    finally:
        stop_all([process for _, process in running.values()])


def _share_of_memory(lane: int, lanes: int) -> dict[str, str]:
    """Returns the variables by which a run counts only its own share of the memory, which all would else find free."""
    return {SHARERS: str(lanes), **variables_for(*share_of_gpus(lane, lanes))}
