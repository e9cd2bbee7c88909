"""Write one HTML page that compares runs."""

import argparse
from pathlib import Path
from typing import Any

from jaxcade.experiments.commands.mistakes import check_destination, reporting_mistakes


def add_arguments(parser: argparse.ArgumentParser, arguments: list[str]) -> None:
    parser.add_argument("runs", nargs="+", metavar="RUN", help="Run folders, or folders of them.")
    parser.add_argument("--out", metavar="FILE.html", default="report.html", help="Default: report.html.")
    parser.add_argument("--no-clips", action="store_true", help="Film nothing, which is quicker.")


def run(options: dict[str, Any]) -> int:
    with reporting_mistakes():
        out = Path(options["out"]).expanduser()
        if out.suffix.lower() not in (".html", ".htm"):
            raise ValueError(f"--out must end in .html, not {out.name!r}")
        check_destination("--out", out)

        from jaxcade.experiments.report.page import write_report
        from jaxcade.experiments.report.results import find_runs

        write_report(find_runs(options["runs"]), out, clips=not options["no_clips"])
    print(f"Wrote {out}")
    return 0
