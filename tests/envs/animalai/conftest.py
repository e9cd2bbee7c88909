import json
import shlex
import socket
import socketserver
import sys
import tempfile
import threading
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

STANDIN = Path(__file__).with_name("standin.py")


@pytest.fixture(scope="session")
def engine():
    """A socket at which this process simulates for every stand-in."""
    pytest.importorskip("mlagents_envs", reason="needs the animalai extra")
    from tests.envs.animalai.standin import Engine

    class Session(socketserver.StreamRequestHandler):
        def handle(self):
            simulate = Engine()
            with suppress(ConnectionError):
                for line in self.rfile:
                    self.wfile.write(json.dumps(simulate(json.loads(line))).encode() + b"\n")

    with tempfile.TemporaryDirectory() as folder:  # pytest's own paths are too long for a socket
        server = socketserver.ThreadingUnixStreamServer(f"{folder}/engine", Session)
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server.server_address
        server.shutdown()
        server.server_close()


class Executable:
    """A script that starts the stand-in, and what its players have noted."""

    def __init__(self, folder, engine, fault):
        self.path, self._notes, self._starts = str(folder / "AnimalAI.x86_64"), folder / "notes", folder / "starts"
        command = [sys.executable, str(STANDIN), "--engine", engine, "--notes", str(self._notes), "--fault", fault]
        Path(self.path).write_text(
            f'#!/bin/sh\necho "$$ ${{DISPLAY:-none}} $*" >> {shlex.quote(str(self._starts))}\n'
            f'exec {shlex.join(command)} "$@"\n'
        )
        Path(self.path).chmod(0o755)

    def noted(self, kind):
        return [facts[kind] for facts in map(json.loads, self._notes.read_text().splitlines()) if kind in facts]

    def starts(self):
        """For each: its process id, its display and its arguments."""
        return [line.split(maxsplit=2) for line in self._starts.read_text().splitlines()]

    def ports(self):
        return [int(arguments.split()[1]) for *_, arguments in self.starts()]

    def assert_gone(self):
        for process_id, *_ in self.starts():
            with suppress(psutil.NoSuchProcess):
                assert psutil.Process(int(process_id)).status() == psutil.STATUS_ZOMBIE
        for port in self.ports():
            socket.create_server(("127.0.0.1", port)).close()


@pytest.fixture(scope="session")
def executable(engine, tmp_path_factory):
    return lambda fault="none": Executable(tmp_path_factory.mktemp("player"), engine, fault)


@pytest.fixture(scope="session", autouse=True)
def a_display_of_some_kind():
    """Or a machine that has Xvfb would start it for every stand-in."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("WAYLAND_DISPLAY", "unused")
        yield


@pytest.fixture
def worker_id():
    """One whose port is free, also when tests run side by side."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1] - 5005
