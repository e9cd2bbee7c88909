"""The `jaxcade` command. It imports nothing large until Ctrl-C has been seen to."""

import sys
from typing import NoReturn

from jaxcade.experiments.commands import process
from jaxcade.experiments.commands.interrupts import INTERRUPTED, heeding_ctrl_c


def main(*leading: str) -> NoReturn:
    """Runs the command in the process's arguments, after any `leading` ones that a script puts first."""
    process.is_a_command = True
    try:
        with heeding_ctrl_c():
            from jaxcade.experiments.commands.dispatch import run_command

            status = run_command([*leading, *sys.argv[1:]])
    except KeyboardInterrupt:
        status = INTERRUPTED
    sys.exit(status)
