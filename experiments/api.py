"""`jaxcade.train` and `jaxcade.resume`: the commands of those names, from Python."""

import functools
import logging
import os
import signal
import sys
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import Any, overload

from jaxcade.experiments.commands.flags import typed
from jaxcade.experiments.run.config import Configs, RunSettings, config_files, read_configs, requested_settings
from jaxcade.experiments.run.folder import find_run, find_seeds, next_free_folder
from jaxcade.experiments.run.gpus import ask_for_determinism
from jaxcade.experiments.run.opening import created, reopened, train_all
from jaxcade.experiments.run.result import Run
from jaxcade.experiments.run.summary import summary, summary_of_seeds
from jaxcade.experiments.run.training import Training
from jaxcade.handlers import Progress
from jaxcade.handlers.process.stop_request import StopRequest

_CHANGEABLE = ("steps", "minutes", "stop_at_score", "save_seconds", "keep_every", "track", "workers", "address")


Callback = Callable[[Run, Progress], object]


@overload
def train(
    algorithm: str | type | None = None,
    env: object = None,
    *,
    seeds: None = None,
    callback: Callback | None = None,
    config: Configs | None = None,
    **settings: object,
) -> Run: ...


@overload
def train(
    algorithm: str | type | None = None,
    env: object = None,
    *,
    seeds: int,
    callback: Callback | None = None,
    config: Configs | None = None,
    **settings: object,
) -> list[Run]: ...


def train(
    algorithm: str | type | None = None,
    env: object = None,
    *,
    seeds: int | None = None,
    callback: Callback | None = None,
    config: Configs | None = None,
    **settings: object,
) -> Run | list[Run]:
    """Trains a learner until a limit, and keeps the run in a folder. Ctrl-C saves the run before it is raised.

    If `out` holds a run already, that stays as it is, and the new one goes into `OUT-2`, or the next free number.

    Args:
        algorithm: A name such as "dqn", or a learner class.
        env: An id such as "gym:CartPole-v1", a function that builds an environment, or an environment.
        seeds: Train this many seeds in one compiled loop, and return a run for each.
        callback: Called with the run and the `Progress` after each step of the loop. It may call `run.stop()`.
        config: A TOML file of settings, or several, each over the last. The keywords override them.
        settings: The flags of `jaxcade train`, such as `steps=100_000` and `out="runs/pole"`.
    """
    started = time.monotonic()
    _check_callback(callback)
    files = config_files(config)
    in_config = read_configs(files)
    given = settings | {"algorithm": algorithm, "env": env, "seeds": seeds}
    if env is None and "env" not in in_config:
        raise ValueError('name an algorithm and an environment, as in jaxcade.train("dqn", "pong")')
    run, changes = requested_settings(given, in_config, ", ".join(map(str, files)))
    if run.out and (free := next_free_folder(run.out)) != Path(run.out).expanduser():
        message = (
            "%s already holds a run, which stays as it is, so this one goes into %s. jaxcade.resume continues a run"
        )
        logging.getLogger(__name__).warning(message, run.out, free)
        run = run.replace(out=str(free))
    runs = _train(created(run, changes, started), callback, as_seeds=bool(run.seeds))
    return runs if run.seeds else runs[0]


def resume(run: str | os.PathLike, *, callback: Callback | None = None, **settings: object) -> Any:
    """Trains on in a run folder until a limit. Returns the `Run`, or a list of them for a folder of seeds.

    Args:
        settings: New limits (`steps`, `minutes` and `stop_at_score`, which count the whole run), `save_seconds`,
            `keep_every`, `track`, `workers` or `address`.
            Also each object that `train` was given and that cannot be imported again.
    """
    started = time.monotonic()
    _check_callback(callback)
    given = {name: value for name, value in settings.items() if value is not None}
    changes = typed({name: given.pop(name) for name in _CHANGEABLE if name in given}, RunSettings)
    seeds = find_seeds(run)
    runs = _train(reopened(seeds or [find_run(run)], changes, started, given), callback, as_seeds=bool(seeds))
    return runs if seeds else runs[0]


def _check_callback(callback: object) -> None:
    if callback is not None and not callable(callback):
        raise ValueError(f"callback must be a function of the run and the progress, not {callback!r}")


def _train(opening: AbstractContextManager[list[Training]], callback: Callback | None, as_seeds: bool) -> list[Run]:
    ask_for_determinism()
    with opening as trainings, StopRequest() as stop:
        runs = list(map(Run, trainings))
        for training, run in zip(trainings, runs, strict=True):
            training.callback = functools.partial(callback, run) if callback else None
        train_all(trainings, stop, as_seeds)
    with suppress(OSError):  # a closed terminal
        print(*summary_of_seeds(trainings) if as_seeds else summary(trainings[0]), sep="\n", file=sys.stderr)
    if stop.signal:
        signal.raise_signal(stop.signal)  # all is saved, so the program may now react as it would have
    return runs
