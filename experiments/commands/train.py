"""Train a learner, and keep the run in a folder."""

import argparse
from collections.abc import Callable
from typing import Any

from jaxcade.experiments import algorithms
from jaxcade.experiments.commands import process
from jaxcade.experiments.commands.flags import Parser, add_flags
from jaxcade.experiments.commands.foreground import follow, train_and_report
from jaxcade.experiments.commands.mistakes import reporting_mistakes
from jaxcade.experiments.run.cluster import Cluster
from jaxcade.experiments.run.config import RunSettings, read_configs, refuse_unnamed, requested_settings
from jaxcade.experiments.run.folder import free_folder

_POSITIONAL = {"algorithm": "ALGO", "env": "ENV"}


def add_arguments(parser: argparse.ArgumentParser, arguments: list[str]) -> None:
    parser.usage = "jaxcade train ALGO ENV [options]"
    add_settings(parser, arguments, lambda each: add_flags(each, Cluster, defaults=False))


def add_settings(parser: argparse.ArgumentParser, arguments: list[str], add_own: Callable[[Any], None]) -> None:
    """Adds the arguments that describe a run, with those that `add_own` adds for the command."""
    for name, metavar in _POSITIONAL.items():
        text = RunSettings.declared()[name][1].metadata["help"]
        parser.add_argument(name, nargs="?", metavar=metavar, help=text)
    add_own(parser)
    _add_run_flags(parser)
    # The learner's flags depend on the algorithm, so that is found first, among what the run's flags leave over.
    first_pass = Parser(prog=parser.prog, add_help=False)
    add_own(first_pass)
    _add_run_flags(first_pass)
    known, others = argparse.ArgumentParser.parse_known_args(first_pass, first_pass.respelled(arguments))
    in_config = read_configs(known.config)
    parser.set_defaults(in_config=in_config)  # a pipe can be read only once
    algorithm = _named_algorithm(others) or str(in_config.get("algorithm", RunSettings.algorithm))
    refuse_unnamed({"algorithm": algorithm}, ", ".join(known.config))
    learner_flags = parser.add_argument_group("the learner's settings", "Their defaults come from the preset.")
    add_flags(learner_flags, algorithms.settings_class(algorithm), defaults=False)


def _add_run_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--config",
        metavar="FILE",
        action="append",
        default=[],
        help="A TOML file of settings, which flags and later files override.",
    )
    add_flags(parser, RunSettings, defaults=True, skip=tuple(_POSITIONAL))


def _named_algorithm(words: list[str]) -> str | None:
    """Returns the algorithm that the arguments name, if any.

    After one of the learner's flags, only a known name can be told from that flag's value.
    """
    if words and not words[0].startswith("-"):
        return words[0]
    return next((word for word in words if word.lower() in algorithms.ALGORITHMS), None)


def run(options: dict[str, Any]) -> int:
    with reporting_mistakes():
        cluster = Cluster.taken_from(options)
        settings, changes = _read_settings(options)
        if settings.out:
            free_folder(settings.out)  # before the wait for JAX
        settings = cluster.join(settings)

        from jaxcade.experiments.run.opening import created

    if cluster.process_id:
        return follow(settings, changes)
    return train_and_report(created(settings, changes, process.STARTED), as_seeds=bool(settings.seeds))


def _read_settings(options: dict[str, Any]) -> tuple[RunSettings, dict[str, Any]]:
    config, in_config = ", ".join(options.pop("config")), options.pop("in_config")
    if not (options.get("env") or in_config.get("env")):
        raise ValueError("name an algorithm and an environment, as in `jaxcade train dqn pong`")
    return requested_settings(options, in_config, config)
