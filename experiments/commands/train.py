"""Train a learner, and keep the run in a folder."""

import argparse
import os
import shlex
from pathlib import Path
from statistics import fmean
from typing import Any

from experiments import algorithms, process
from experiments.config import RunSettings, dump_config, read_config
from experiments.flags import add_flags, typed
from experiments.mistakes import fail, reporting_mistakes
from experiments.run_folder import RunFolder, free_folder
from networks.validation import suggestion

_POSITIONAL = {"algorithm": "ALGO", "env": "ENV"}


def add_arguments(parser: argparse.ArgumentParser, arguments: list[str]) -> None:
    parser.usage = "jaxcade train ALGO ENV [options]"
    for name, metavar in _POSITIONAL.items():
        text = RunSettings.declared()[name][1].metadata["help"]
        parser.add_argument(name, nargs="?", metavar=metavar, help=text)
    parser.add_argument("--config", metavar="FILE", help="A TOML file of settings, which flags override.")
    add_flags(parser, RunSettings, defaults=True, skip=tuple(_POSITIONAL))
    algorithm = arguments[0] if arguments and not arguments[0].startswith("-") else "dqn"
    learner_flags = parser.add_argument_group("the learner's settings", "Their defaults come from the preset.")
    add_flags(learner_flags, algorithms.settings_class(algorithm), defaults=False)


def run(options: dict[str, Any]) -> int:
    process.keep_freed_memory()
    with reporting_mistakes():
        settings, changes = _read_settings(options)
        path = free_folder(settings.out, f"{settings.algorithm}-{Path(settings.env).name}")

        from experiments.assembly import assemble
        from experiments.training import Training

        settings, learner, loop, scorer = assemble(settings, changes)
        folder = RunFolder(path, dump_config(settings, learner.settings))
    with folder, loop.env, process.StopRequest() as stop:
        try:
            reason = Training(settings, learner, loop, scorer, folder).train(stop)
        except FloatingPointError as error:
            fail(f"{error} The run is in {path}.", status=1)
        except OSError as error:
            fail(f"{error}. What was saved before is in {path}.", status=1)
    scores = loop.recent_scores
    print(f"{reason.capitalize()} after {loop.step:,} steps and {process.seconds():.0f} s.")
    if scores:
        print(f"The last {len(scores)} training games average {fmean(scores):.1f} ({loop.env.spec.protocol}).")
    print(f"Score it with: jaxcade eval {shlex.quote(str(path))}")
    return 128 + stop.signal if stop.signal else 0


def _read_settings(options: dict[str, Any]) -> tuple[RunSettings, dict[str, Any]]:
    """The run's settings, and the changes to the learner's preset."""
    config = options.pop("config")
    given = read_config(Path(os.path.expanduser(config))) if config else {}
    if "preset" in given and options.get("preset", given["preset"]) != given["preset"]:
        raise ValueError(f"{config} is written for the {given['preset']} preset; leave out --preset, or --config")
    given |= {name: value for name, value in options.items() if value is not None}
    settings = RunSettings(**typed(given, RunSettings))
    if not settings.env:
        raise ValueError("name an algorithm and an environment, as in `jaxcade train dqn pong`")
    learner_settings = algorithms.settings_class(settings.algorithm)
    known = [*RunSettings.declared(), *learner_settings.declared()]
    for name in given:
        if name not in known:
            raise ValueError(f"{config}: there is no setting {name!r}. {suggestion(name, known)}")
    changes = typed(given, learner_settings)
    learner_settings.check_each(changes)
    return settings, changes
