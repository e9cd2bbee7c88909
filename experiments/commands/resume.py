"""Continue a run from its last saved state."""

import argparse
from typing import Any

from jaxcade.experiments.commands import process
from jaxcade.experiments.commands.flags import add_flags, typed
from jaxcade.experiments.commands.foreground import follow, train_and_report
from jaxcade.experiments.commands.mistakes import reporting_mistakes
from jaxcade.experiments.run.cluster import Cluster
from jaxcade.experiments.run.config import STOP_AT_SCORE_HELP, RunSettings, from_origin, stored_settings
from jaxcade.experiments.run.folder import find_run, find_seeds


def add_arguments(parser: argparse.ArgumentParser, arguments: list[str]) -> None:
    parser.add_argument("run", metavar="RUN", help="A folder that `jaxcade train` made, of one run or of --seeds.")
    for flag, metavar, text in [
        ("--steps", "TOTAL", "Stop when the whole run has this many steps."),
        ("--minutes", "TOTAL", "Stop when the whole run has taken this long."),
        ("--stop-at-score", "X", STOP_AT_SCORE_HELP),
        ("--save-seconds", "S", "Seconds between saves."),
        ("--keep-every", "STEPS", "Keep the weights of every so many steps."),
        ("--track", "NAME", "Send the run to wandb or mlflow, with all its metrics so far."),
        ("--workers", "N", "The async loop's workers."),
        ("--address", "HOST:PORT", "The Ray cluster that they run on; '' for this machine."),
    ]:
        parser.add_argument(flag, metavar=metavar, default=argparse.SUPPRESS, help=text)
    add_flags(parser, Cluster, defaults=False)
    parser.epilog = "What is left out stays as it was. A new limit also lifts those that the run has reached."


def run(options: dict[str, Any]) -> int:
    with reporting_mistakes():
        seeds, cluster = find_seeds(options["run"]), Cluster.taken_from(options)
        if seeds and cluster.coordinator:
            raise ValueError("the runs of --seeds go on in one process; leave out --coordinator, or name one of them")
        path = seeds[0] if seeds else find_run(options["run"])
        if cluster.coordinator:
            cluster.join(stored_settings(path)[0])
        if cluster.process_id:
            from jaxcade.experiments.run.opponents import with_kept_opponents

            settings, changes = stored_settings(path)
            return follow(with_kept_opponents(from_origin(settings, path), path), changes)

        from jaxcade.experiments.run.opening import reopened

    return train_and_report(reopened(seeds or [path], typed(options, RunSettings), process.STARTED), bool(seeds))
