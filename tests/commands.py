"""`jaxcade` as a terminal would start it, and what tests need to watch it."""

import os
import socket
import subprocess
import time
from pathlib import Path

import psutil

from tests.kill_drill import JAXCADE, ROOT

PRIVATE_RAY = {
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # or Ray would swap loopback for the machine's own address
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "",  # or it would report that its reports are off
}


class Command:
    """A command in a session of its own, as a terminal would start it."""

    def __init__(self, line):
        environment = os.environ | PRIVATE_RAY | {"PYTHONPATH": str(ROOT)}
        self._segments = shared_memory()
        with open("output", "w") as output:
            self.process = subprocess.Popen(
                [*JAXCADE, *line.split()], stdout=output, stderr=output, env=environment, start_new_session=True
            )

    @property
    def output(self):
        return Path("output").read_text()

    def relatives(self):
        return [each for each in psutil.process_iter() if is_running(each, session=self.process.pid)]

    def workers(self):
        return [each for each in self.relatives() if "--multiprocessing-fork" in each.cmdline()]

    def wait_for(self, condition):
        wait_for(lambda: condition() or self.process.poll() is not None)
        assert self.process.poll() is None, self.output

    def ends(self, status, seconds=180):
        assert self.process.wait(seconds) == status, self.output
        wait_for(lambda: not self.relatives(), 10)
        wait_for(lambda: shared_memory() <= self._segments, 120)  # a test beside this one may hold some for a while
        return self.output


def is_running(process, session=None):
    try:
        return session in (None, os.getsid(process.pid)) and process.status() != psutil.STATUS_ZOMBIE
    except (psutil.NoSuchProcess, ProcessLookupError):
        return False


def shared_memory():
    return set(Path("/dev/shm").glob("*"))


def wait_for(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]
