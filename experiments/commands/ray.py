"""Run a node of a Ray cluster that contacts nothing outside the cluster."""

import argparse
import os
import sys
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from jaxcade.envs.names import import_extra
from jaxcade.experiments.commands.flags import add_flags, typed
from jaxcade.experiments.commands.mistakes import reporting_mistakes
from jaxcade.networks.validation import Settings, setting

NO_REPORTS = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_USAGE_STATS_REPORT_URL": ""}
"""These variables turn off Ray's usage reports. Without the second, Ray would report that its reports are off."""
_LOOPBACK = "127.0.0.1"
_CLUSTER_FILE = "~/ray_bootstrap_config.yaml"


@dataclass(frozen=True, kw_only=True)
class NodeSettings(Settings):
    host: str = setting(
        _LOOPBACK, "This machine's address in the cluster. Other machines need one that they can reach."
    )
    port: int = setting(6379, "The head's port.", low=1, high=65_535)
    address: str | None = setting(None, "Join the head at HOST:PORT, in place of being the head.")


def add_arguments(parser: argparse.ArgumentParser, arguments: list[str]) -> None:
    add_flags(parser, NodeSettings, defaults=True)
    parser.add_argument("flags", nargs="*", metavar="FLAG", help="After two dashes, further flags for `ray start`.")
    parser.epilog = f"It runs until it is stopped. A head writes an empty {_CLUSTER_FILE}, if there is none."


def run(options: dict[str, Any]) -> int:
    with reporting_mistakes():
        node = NodeSettings(**typed(options, NodeSettings))
        import_extra("ray", "ray")
        role = [f"--address={node.address}"]
        if not node.address:
            role = ["--head", f"--port={node.port}", "--include-dashboard=false"]
            # Without this file a head asks each cloud's metadata service where it is, and no setting stops that.
            with suppress(FileExistsError), Path(_CLUSTER_FILE).expanduser().open("x") as file:
                file.write("{}\n")
    # Otherwise Ray would swap loopback for the machine's own address.
    is_local = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"} if node.host in (_LOOPBACK, "localhost") else {}
    flags = "--block", "--disable-usage-stats", f"--node-ip-address={node.host}", *role, *options["flags"]
    command = [sys.executable, "-um", "ray.scripts.scripts", "start", *flags]
    os.execve(sys.executable, command, os.environ | NO_REPORTS | is_local)
