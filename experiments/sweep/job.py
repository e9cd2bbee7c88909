"""One run of a sweep, as a process of its own, so that whatever happens to it spares the others."""

import os
import re
import shlex
import subprocess
import sys
from collections.abc import Collection, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple, Self

import filelock
import tomli_w

from jaxcade.experiments.run.config import LIMITS
from jaxcade.experiments.run.folder import CONFIG, STATE
from jaxcade.experiments.sweep.grid import Cell
from jaxcade.networks.files.atomic import write_atomically

ASKED, OUTPUT, FINISHED = "sweep.toml", "output.log", "finished.toml"
"""These files of a run hold the grid's settings for it, what it printed, and the settings under which it ended."""
SAVING_SECONDS = 120
_PROMPT = "$ jaxcade "
_CAUSE = re.compile(r"^jaxcade: error: (.*)|Traceback \(most recent call last\):\n(?:[ \t].*\n)+(.*)", re.MULTILINE)


class Job(NamedTuple):
    folder: Path
    settings: dict[str, Any]
    working_folder: Path
    """The working folder is where the user's modules and relative paths are."""

    @classmethod
    def of(cls, cell: Cell, sweep: Path) -> Self:
        folder = next(sweep.glob(f"*-{cell.digest}"), sweep / f"{cell.label}-{cell.digest}")
        return cls(folder.absolute(), cell.settings, Path.cwd())

    @property
    def is_finished(self) -> bool:
        marker = self.folder / FINISHED
        return marker.exists() and marker.read_bytes() == self._asked() and (self.folder / CONFIG).exists()

    def prepare(self) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        write_atomically(self.folder / ASKED, self._asked())

    def start(self, cores: int, variables: Mapping[str, str]) -> subprocess.Popen:
        """Starts the run or takes it up again, with these environment variables for its share of the machine."""
        if not (self.folder / ASKED).exists():
            raise FileNotFoundError(f"this machine does not see {self.folder}; a sweep needs a shared file system")
        self._wait_for_an_earlier_process()
        (self.folder / FINISHED).unlink(missing_ok=True)
        command = ["train", f"--config={self.folder / ASKED}", f"--out={self.folder}"]
        if (self.folder / CONFIG).exists():
            limits = [f"--{name.replace('_', '-')}={self.settings[name]}" for name in LIMITS if name in self.settings]
            command = ["resume", str(self.folder), *limits]
        with (self.folder / OUTPUT).open("ab", buffering=0) as log:
            log.write(os.fsencode(f"{_PROMPT}{shlex.join(command)}\n"))
            return subprocess.Popen(
                [sys.executable, "-P", "-m", "jaxcade.experiments.sweep.child", str(self.folder), *command],
                cwd=self.working_folder,
                env={"XLA_PYTHON_CLIENT_PREALLOCATE": "false"} | os.environ | {"NPROC": str(cores), **variables},
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
            )

    def conclude(self, status: int) -> str:
        """Returns why the job failed, given its exit status, or an empty string if it finished."""
        if status == 0:
            return "" if self.is_finished else "something in it ended the process early, with status 0"
        if status < 0:
            return f"killed by signal {-status}"
        # Notes and warnings may follow an exception, so the last line would not do.
        causes = _CAUSE.findall((self.folder / OUTPUT).read_text(errors="replace").rpartition(_PROMPT)[2])
        return "".join(causes[-1]) if causes else f"it ended with status {status}"

    def _wait_for_an_earlier_process(self) -> None:
        """Waits for any earlier process of this run, which may still be saving after its sweep was killed."""
        if (lock := self.folder / STATE / "lock").exists():
            with suppress(filelock.Timeout), filelock.FileLock(lock, timeout=SAVING_SECONDS):
                pass

    def _asked(self) -> bytes:
        return tomli_w.dumps(dict(sorted(self.settings.items()))).encode()


def mark_finished(folder: Path) -> None:
    write_atomically(folder / FINISHED, (folder / ASKED).read_bytes())


def stop_all(processes: Collection[subprocess.Popen]) -> None:
    """Tells the processes to save and stop, and waits until they have ended."""
    for process in processes:
        if process.stdin:
            process.stdin.close()
    for process in processes:
        process.wait()
