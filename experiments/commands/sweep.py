"""Train a grid of algorithms, games, seeds and settings, and report on it."""

import argparse
import sys
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from jaxcade.experiments.commands.flags import add_flags, typed
from jaxcade.experiments.commands.mistakes import fail, reporting_mistakes
from jaxcade.experiments.run.folder import CONFIG
from jaxcade.experiments.sweep.grid import read_grid
from jaxcade.experiments.sweep.job import OUTPUT, Job
from jaxcade.networks.validation import Settings, setting

if TYPE_CHECKING:
    from jaxcade.handlers.process.stop_request import StopRequest


@dataclass(frozen=True, kw_only=True)
class SweepSettings(Settings):
    out: str | None = setting(None, "The folder for all the runs. Default: the file's `out`, or runs/ and its name.")
    address: str | None = setting(None, "Run on the Ray cluster at HOST:PORT, or at auto.")
    cores_per_run: int | None = setting(None, "Default: 1, or more while there are fewer runs than cores.", low=1)


def add_arguments(parser: argparse.ArgumentParser, arguments: list[str]) -> None:
    parser.add_argument("file", metavar="FILE", help="TOML with the settings of `train`; each list is an axis.")
    add_flags(parser, SweepSettings, defaults=True)
    parser.epilog = "Run it again to take up what failed or is unfinished."


def run(options: dict[str, Any]) -> int:
    with reporting_mistakes():
        settings, file = SweepSettings(**typed(options, SweepSettings)), Path(options["file"]).expanduser()
        grid = read_grid(file)
        folder = Path(settings.out or grid.out or Path("runs", file.stem)).expanduser()

        from jaxcade.experiments.report.report import write_report
        from jaxcade.handlers.process import locks
        from jaxcade.handlers.process.stop_request import StopRequest

        folder.mkdir(parents=True, exist_ok=True)
        with locks.acquire(folder / ".lock", f"another sweep is running in {folder}"):
            jobs = [Job.of(cell, folder) for cell in grid.cells]
            with StopRequest() as stop:
                failures = _train(jobs, settings, stop)
            if stop.signal:
                fail("interrupted. The runs are saved; give the same command again to go on.", 128 + stop.signal)
            print(f"{len(jobs) - len(failures)} of {len(jobs)} runs are finished, in {folder}")
            for job, failure in failures.items():
                print(f"Failed: {failure} See {folder / job / OUTPUT}")
            if runs := [folder / job.folder.name for job in jobs if (job.folder / CONFIG).exists()]:
                # Clips are played in this process, which a broken environment could take down too.
                sound = frozenset(job.settings["env"] for job in jobs if job.folder.name not in failures)
                write_report(runs, folder / "report.html", True, sound)
                print(f"Wrote {folder / 'report.html'}")
    return 1 if failures else 0


def _train(jobs: list[Job], settings: SweepSettings, stop: "StopRequest") -> dict[str, str]:
    """Trains the unfinished jobs, and returns the reason for each failure, by the name of the run's folder."""
    from jaxcade.experiments.sweep.runner import run_all, runner_for

    due = [job for job in jobs if not job.is_finished]
    print(f"{len(due)} of {len(jobs)} runs to train; each prints to its {OUTPUT}", file=sys.stderr)
    failures = {}
    with closing(runner_for(len(due), settings.cores_per_run, settings.address)) as runner:
        for count, (job, failure) in enumerate(run_all(due, runner, stop), 1):
            print(f"[{count}/{len(due)}] {job.folder.name}: {failure or 'finished'}", file=sys.stderr)
            if failure:
                failures[job.folder.name] = failure
    return failures
