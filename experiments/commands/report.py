"""Write one HTML page that compares runs."""

import argparse
from pathlib import Path
from typing import Any

from jaxcade.experiments.commands.mistakes import check_destination, reporting_mistakes


def add_arguments(parser: argparse.ArgumentParser, arguments: list[str]) -> None:
    parser.add_argument("runs", nargs="+", metavar="RUN", help="Run folders, or folders of them.")
    parser.add_argument("--out", metavar="FILE.html", default="report.html", help="Default: report.html.")
    parser.add_argument("--no-clips", action="store_true", help="Film nothing, which is quicker.")
    parser.add_argument("--no-seed-lines", action="store_true", help="Draw only the seeds' mean and its interval.")
    parser.add_argument(
        "--label",
        action="append",
        default=[],
        metavar="OLD=NEW",
        help="Rename a method, given by its name in the report or by a run folder of it. Repeatable.",
    )
    parser.add_argument(
        "--export", metavar="DIR", help="Also write each figure there as PDF and SVG, and each table as CSV and LaTeX."
    )


def run(options: dict[str, Any]) -> int:
    with reporting_mistakes():
        out = Path(options["out"]).expanduser()
        if out.suffix.lower() not in (".html", ".htm"):
            raise ValueError(f"--out must end in .html, not {out.name!r}")
        check_destination("--out", out)
        folder = Path(options["export"]).expanduser() if options["export"] else None
        if folder and folder.is_file():
            raise NotADirectoryError(f"--export {folder} is a file, and must be a folder")

        from jaxcade.experiments.report.export import export
        from jaxcade.experiments.report.report import write_report
        from jaxcade.experiments.report.results import find_runs

        look = {"for_paper": bool(folder), "shows_seeds": not options["no_seed_lines"]}
        blocks = write_report(
            find_runs(options["runs"]), out, not options["no_clips"], frozenset(), options["label"], **look
        )
        print(f"Wrote {out}")
        if folder:
            print(f"Wrote {export(blocks, folder)} files in {folder}")
    return 0
