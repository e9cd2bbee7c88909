import os
import secrets
import signal
import sys
import tempfile
from contextlib import suppress

import psutil
import pytest

from jaxcade.experiments.cli import main
from tests.commands import Command, free_port, wait_for
from tests.kill_drill import JAXCADE, ROOT


@pytest.fixture
def jaxcade(tmp_path, monkeypatch, capsys):
    """Runs a command line in this process, in an empty folder. Returns its output, or its error."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", ["jaxcade"])

    def run(line, status=0):
        with pytest.raises(SystemExit) as stopped:
            main(*line.split())
        out, err = capsys.readouterr()
        assert stopped.value.code == status, err
        return err if status else out

    return run


@pytest.fixture
def command(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    started = []
    yield lambda line: started.append(Command(line)) or started[-1]
    for each in started:
        with suppress(ProcessLookupError):
            os.killpg(each.process.pid, signal.SIGKILL)


@pytest.fixture
def cluster(tmp_path, monkeypatch):
    """The address of a Ray instance on loopback, and a function that lists its actors' processes."""
    pytest.importorskip("ray")
    port = free_port()
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("RAY_AUTH_TOKEN", secrets.token_hex(32))
    with tempfile.TemporaryDirectory() as folder:  # a short path, as Ray keeps sockets there
        flags = f"ray --port {port} -- --num-cpus 2 --temp-dir {folder} --object-store-memory {100 << 20}"
        as_in_the_background = ["sh", "-c", 'trap "" INT; exec "$@"', "sh"]
        with (tmp_path / "ray.log").open("w") as log:
            head = psutil.Popen(
                [*as_in_the_background, *JAXCADE, *flags.split()],
                env=os.environ | {"PYTHONPATH": str(ROOT)},
                cwd=tmp_path,
                stdout=log,
                stderr=log,
            )

        def actors():
            found = []
            for each in head.children(recursive=True):
                with suppress(psutil.NoSuchProcess):
                    found += [each] * "".join(each.cmdline()).startswith("ray::_Actor")
            return found

        try:
            wait_for(lambda: "runtime started" in (tmp_path / "ray.log").read_text() or head.poll() is not None)
            assert head.poll() is None, (tmp_path / "ray.log").read_text()
            yield f"127.0.0.1:{port}", actors
        finally:
            for each in [*head.children(recursive=True), head] if head.poll() is None else []:
                with suppress(psutil.NoSuchProcess):
                    each.kill()
            head.wait()
