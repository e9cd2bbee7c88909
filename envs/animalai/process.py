"""The player's process and its virtual display, which never outlive this one."""

import logging
import os
import select
import shutil
import signal
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any

_GRACE_SECONDS = 2
_DISPLAY_SECONDS = 30
_QUOTED_BYTES = 1_000
_LARGE_LOGS_BYTES = 100_000_000
_GUARD = "trap '' TERM; read _; kill -s TERM 0; sleep 1; kill -s KILL 0"
"""This script ends its process group once its input closes, which happens however this process dies."""


def find_executable(name: str | os.PathLike) -> Path:
    """Returns the player's executable, even if the name leaves out its ending, which depends on the system."""
    path = Path(name).expanduser().absolute()
    bundled = sorted(Path(f"{str(path).removesuffix('.app')}.app/Contents/MacOS").glob("*"))
    found = next(filter(Path.is_file, [path, Path(f"{path}.x86_64"), Path(f"{path}.x86"), *bundled]), None)
    if found is None:
        advice = ", which is a folder; name the executable in it" if path.is_dir() else ""
        raise FileNotFoundError(f"there is no Animal-AI player at {path}{advice}")
    if not os.access(found, os.X_OK):
        raise PermissionError(f"the player {found} is not executable; run: chmod +x {found}")
    return found


class PlayerProcess:
    def __init__(self, executable: Path, arguments: list[str], virtual_display: bool) -> None:
        if virtual_display and not shutil.which("Xvfb"):
            raise FileNotFoundError("docker_training needs Xvfb, which is not installed; on Debian: apt install xvfb")
        self._executable = executable
        self._output = tempfile.TemporaryFile()  # noqa: SIM115
        self._guard = subprocess.Popen(["/bin/sh", "-c", _GUARD], stdin=subprocess.PIPE, **self._joining(0))
        self._children: list[subprocess.Popen] = []
        try:
            display = {"DISPLAY": self._start_display()} if virtual_display else {}
            # Unity then writes its log to its output, which `report` quotes.
            self._player = self._start([executable, *arguments, "-logFile", "-"], env=os.environ | display)
        except BaseException:
            self._kill()
            raise

    def check(self) -> None:
        """Raises `ChildProcessError` if the player's process has ended."""
        if (status := self._player.poll()) is not None:
            how = f"was killed by signal {-status}" if status < 0 else f"exited with status {status}"
            raise ChildProcessError(self.report(how))

    def report(self, what: str) -> str:
        return f"the player {self._executable} {what}{self._last_words()}"

    def stop(self) -> None:
        """Gives a player that has been told to quit a moment to do so, and then kills its processes."""
        with suppress(subprocess.TimeoutExpired):
            self._player.wait(_GRACE_SECONDS)
        self._kill()
        _warn_of_large_logs(self._executable.with_name("ObservationLogs"))

    def _start_display(self) -> str:
        """Starts Xvfb and returns its display. Xvfb picks a free one itself, and writes its number once it is ready."""
        reading, writing = os.pipe()
        with open(reading) as answer:
            with open(writing):
                options = f"-displayfd {writing} -screen 0 1280x720x24 -nolisten tcp"
                self._start(["Xvfb", *options.split()], pass_fds=[writing])
            waiting = select.poll()
            waiting.register(answer, select.POLLIN)
            if waiting.poll(1000 * _DISPLAY_SECONDS) and (number := answer.readline().strip()):
                return f":{number}"
        raise ChildProcessError(f"Xvfb did not start a display{self._last_words()}")

    def _start(self, command: list[Any], **options: Any) -> subprocess.Popen:
        child = subprocess.Popen(command, stdin=subprocess.DEVNULL, **self._joining(self._guard.pid), **options)
        self._children.append(child)
        return child

    def _joining(self, group: int) -> dict[str, Any]:
        """Returns the `Popen` options that put a child into a process group and capture its output.

        Outside our own group, Ctrl-C does not reach the player, and a run can still save.
        """
        return {"process_group": group, "stdout": self._output, "stderr": self._output}

    def _last_words(self) -> str:
        file = self._output.fileno()
        tail = os.pread(file, _QUOTED_BYTES, max(0, os.fstat(file).st_size - _QUOTED_BYTES))
        words = " ".join(tail.decode(errors="replace").split())
        return f". Its last output: {words}" if words else ""

    def _kill(self) -> None:
        for child in reversed(self._children):
            child.terminate()  # Xvfb then removes its socket
            with suppress(subprocess.TimeoutExpired):
                child.wait(_GRACE_SECONDS)
        os.killpg(self._guard.pid, signal.SIGKILL)
        for child in *self._children, self._guard:
            child.communicate()
        self._output.close()


def _warn_of_large_logs(folder: Path) -> None:
    with suppress(OSError):  # another player may be tidying them
        if (size := sum(file.stat().st_size for file in folder.rglob("*"))) > _LARGE_LOGS_BYTES:
            logging.getLogger(__name__).warning(
                f"the player logs every tick, and {folder} now holds {size / 1e6:,.0f} MB; training does not need them"
            )
