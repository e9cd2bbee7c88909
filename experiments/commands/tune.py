"""Search for a learner's best settings, and check the winner on fresh seeds."""

import argparse
import shlex
from typing import Any

from jaxcade.experiments.commands.flags import add_flags
from jaxcade.experiments.commands.mistakes import fail, reporting_mistakes
from jaxcade.experiments.commands.train import add_settings
from jaxcade.experiments.tune.settings import TuneSettings


def add_arguments(parser: argparse.ArgumentParser, arguments: list[str]) -> None:
    parser.usage = "jaxcade tune ALGO ENV --trials N --steps S --out DIR [options]"
    parser.epilog = "A flag of `train` fixes that setting in all trials. Run it again to go on, or with more --trials."
    add_settings(parser, arguments, lambda each: add_flags(each, TuneSettings, defaults=True))


def run(options: dict[str, Any]) -> int:
    with reporting_mistakes():
        from jaxcade.experiments.tune.search import REPORT, search
        from jaxcade.handlers.process.stop_request import StopRequest

        files, in_config = options.pop("config"), options.pop("in_config")
        with StopRequest() as stop:
            found = search(options, in_config, files, stop)
    if not found:
        fail("interrupted. The trials are saved; give the same command again to go on.", 128 + (stop.signal or 0))
    print(found)
    print("The winner:", ", ".join(f"{name} {value}" for name, value in found.settings.items()))
    print(f"Train with it: jaxcade train --config {shlex.quote(str(found.config))}")
    print(f"Wrote {found.path / REPORT}")
    return 0
