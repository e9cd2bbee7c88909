"""`jaxcade.train` and `jaxcade.resume`: the commands of those names, from Python."""

import functools
import os
import signal
import sys
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import Any, overload

from jaxcade.experiments.commands.flags import typed
from jaxcade.experiments.run.config import RunSettings, read_config, requested_settings
from jaxcade.experiments.run.folder import find_run, find_seeds, free_folder
from jaxcade.experiments.run.gpus import ask_for_determinism
from jaxcade.experiments.run.opening import created, reopened, train_all
from jaxcade.experiments.run.summary import summary, summary_of_seeds
from jaxcade.experiments.run.training import Reason, Training
from jaxcade.handlers import Progress
from jaxcade.handlers.process.stop_request import StopRequest

_CHANGEABLE = ("steps", "minutes", "stop_at_score", "save_seconds", "workers", "address")


class Run(os.PathLike[str]):
    """A `Run` is a training run, both while it trains and afterwards. It can be used as the path of its folder."""

    def __init__(self, training: Training) -> None:
        self._training = training

    @property
    def path(self) -> Path:
        return self._training.path

    @property
    def seed(self) -> int:
        return self._training.run.seed

    @property
    def learner(self) -> Any:
        """Returns the learner, which has the latest weights. `jaxcade.load(run)` gives the best ones."""
        return self._training.learner

    @property
    def step(self) -> int:
        return self._training.loop.step

    @property
    def reason(self) -> Reason | None:
        """Returns the reason why the run stopped, or None while it trains."""
        return self._training.reason

    @property
    def score(self) -> float | None:
        """Returns the best weights' mean score in their evaluation, or None if no weights have been evaluated."""
        best = self._training.evaluator.best
        return best.mean if best else None

    def stop(self) -> None:
        """Ends the run at this step, with the usual evaluation and save. It is meant to be called from a callback."""
        self._training.reason = self._training.reason or "callback"

    def __fspath__(self) -> str:
        return os.fspath(self.path)

    def __repr__(self) -> str:
        return f"Run({os.fspath(self)!r}, step={self.step}, reason={self.reason!r}, score={self.score})"


Callback = Callable[[Run, Progress], object]


@overload
def train(
    algorithm: str | type | None = None,
    env: object = None,
    *,
    seeds: None = None,
    callback: Callback | None = None,
    config: str | os.PathLike | None = None,
    **settings: object,
) -> Run: ...


@overload
def train(
    algorithm: str | type | None = None,
    env: object = None,
    *,
    seeds: int,
    callback: Callback | None = None,
    config: str | os.PathLike | None = None,
    **settings: object,
) -> list[Run]: ...


def train(
    algorithm: str | type | None = None,
    env: object = None,
    *,
    seeds: int | None = None,
    callback: Callback | None = None,
    config: str | os.PathLike | None = None,
    **settings: object,
) -> Run | list[Run]:
    """Trains a learner until a limit, and keeps the run in a folder. Ctrl-C saves the run before it is raised.

    Args:
        algorithm: A name such as "dqn", or a learner class.
        env: An id such as "gym:CartPole-v1", a function that builds an environment, or an environment.
        seeds: Train this many seeds in one compiled loop, and return a run for each.
        callback: Called with the run and the `Progress` after each step of the loop. It may call `run.stop()`.
        config: A TOML file of settings, which the keywords override.
        settings: The flags of `jaxcade train`, such as `steps=100_000` and `out="runs/pole"`.
    """
    started = time.monotonic()
    _check_callback(callback)
    in_config = read_config(Path(config).expanduser()) if config else {}
    given = settings | {"algorithm": algorithm, "env": env, "seeds": seeds}
    if env is None and "env" not in in_config:
        raise ValueError('name an algorithm and an environment, as in jaxcade.train("dqn", "pong")')
    run, changes = requested_settings(given, in_config, config)
    if run.out:
        free_folder(run.out)
    runs = _train(created(run, changes, started), callback, as_seeds=bool(run.seeds))
    return runs if run.seeds else runs[0]


def resume(run: str | os.PathLike, *, callback: Callback | None = None, **settings: object) -> Any:
    """Trains on in a run folder until a limit. Returns the `Run`, or a list of them for a folder of seeds.

    Args:
        settings: New limits (`steps`, `minutes` and `stop_at_score`, which count the whole run), `save_seconds`,
            `workers` or `address`. Also each object that `train` was given and that cannot be imported again.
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
