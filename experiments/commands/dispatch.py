"""Finds the command that the arguments name, and runs it."""

import logging
import os
import sys

from jaxcade.experiments.commands import (
    envs,
    evaluate,
    export,
    play,
    ray,
    report,
    resume,
    show,
    sweep,
    testbed,
    train,
    tune,
)
from jaxcade.experiments.commands.compilation_cache import keep_compiled_programs
from jaxcade.experiments.commands.flags import Parser
from jaxcade.experiments.commands.mistakes import fail, reporting_mistakes
from jaxcade.experiments.run.gpus import ask_for_determinism

COMMANDS = {
    "train": train,
    "resume": resume,
    "eval": evaluate,
    "export": export,
    "testbed": testbed,
    "play": play,
    "show": show,
    "report": report,
    "sweep": sweep,
    "tune": tune,
    "ray": ray,
    "envs": envs,
}


def run_command(arguments: list[str]) -> int:
    """Runs the command that the arguments name, and returns its exit status."""
    sys.path.append(os.getcwd())  # where a user's own modules are; last, so that they shadow nothing
    if os.path.basename(sys.path[0]) == "experiments":  # a script's folder, whose ppo.py would hide the user's
        sys.path.append(sys.path.pop(0))
    logging.basicConfig(format="jaxcade: warning: %(message)s")
    keep_compiled_programs()
    ask_for_determinism()
    parser = Parser(prog="jaxcade", description="Agents that learn to play from pixels, fast, in JAX.")
    subparsers = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    with reporting_mistakes():
        for name, command in COMMANDS.items():
            subparser = subparsers.add_parser(name, help=command.__doc__, description=command.__doc__)
            if arguments[:1] == [name]:
                command.add_arguments(subparser, arguments[1:])
        options = vars(parser.parse_args(arguments))
    try:
        status = COMMANDS[options.pop("command")].run(options)
        sys.stdout.flush()
    except SystemExit as ending:
        if ending.code:
            raise
        fail("an environment or another module of yours called sys.exit(), so the command did not finish")
    except BrokenPipeError:  # the reader has had enough, as `head` does
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python's last flush would complain
        status = 141
    return status
