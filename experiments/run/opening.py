"""Starting a run and taking one up again. Each gives a `Training`, and holds the folder while it is open."""

import os
import signal
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from jaxcade.experiments.run.assembly import assemble
from jaxcade.experiments.run.config import LIMITS, RunSettings, dump_config, from_origin, stored_settings
from jaxcade.experiments.run.folder import CONFIG, ORIGIN, RESULTS, STATE, find_run, free_folder, new_folder
from jaxcade.experiments.run.training import Training
from jaxcade.handlers import StateFolder
from jaxcade.handlers.process.stop_request import StopRequest
from jaxcade.networks.files.atomic import write_atomically

_PLACES = ("workers", "address")


def resume(
    run: str | os.PathLike,
    *,
    steps: int | None = None,
    minutes: float | None = None,
    stop_at_score: float | None = None,
    save_seconds: float | None = None,
    workers: int | None = None,
    address: str | None = None,
) -> Any:
    """`jaxcade resume`: trains on in a run folder until a limit, which counts the whole run. Returns the learner."""
    given: dict[str, Any] = {
        "steps": steps,
        "minutes": minutes,
        "stop_at_score": stop_at_score,
        "save_seconds": save_seconds,
    }
    given |= {"workers": workers, "address": address}
    changes = {name: value for name, value in given.items() if value is not None}
    with reopened(find_run(run), changes, time.monotonic()) as training, StopRequest() as stop:
        if not training.is_finished:
            training.train(stop)
    if stop.signal:
        signal.raise_signal(stop.signal)  # all is saved, so the program may now react as it would have
    return training.learner


@contextmanager
def created(run: RunSettings, changes: dict[str, Any], started: float) -> Iterator[Training]:
    parts = assemble(run, changes)
    path = free_folder(run.out) if run.out else new_folder(f"{run.algorithm}-{Path(run.env).name}")
    with parts.loop.env, closing(parts.loop), StateFolder(path / STATE) as states:
        free_folder(path)  # again, now that no other process can take it
        if run.load:
            parts.learner.save(path / ORIGIN)
        write_atomically(path / CONFIG, dump_config(parts.run, parts.learner.settings))
        training = Training(parts, states, started)
        try:
            training.open_folder()
        finally:
            if not states.has_state():  # so that the mended command may use the same folder
                (path / CONFIG).unlink()
        yield training


@contextmanager
def reopened(path: Path, changes: dict[str, Any], started: float) -> Iterator[Training]:
    """Changes nothing in the folder unless its state is restored and there is more to do."""
    RunSettings.check_each(changes)
    with StateFolder(path / STATE) as states:
        if not states.has_state() and any((path / name).exists() for name in RESULTS):
            raise FileNotFoundError(f"{path} has no saved state; start a new run from its weights with --load")
        run, learner_changes = stored_settings(path)
        places = {name: changes[name] for name in _PLACES if name in changes}
        parts = assemble(from_origin(run, path).replace(**places), learner_changes)
        parts = parts._replace(run=parts.run.replace(load=run.load, flip_kernels=run.flip_kernels))
        with parts.loop.env, closing(parts.loop):
            training = Training(parts, states, started)
            states.restore(**training.stateful_parts())
            # A new limit also lifts the old ones that would stop the run at once.
            spent = training.limits_reached(training.earlier_seconds) if changes.keys() & LIMITS else {}
            training.run = training.run.replace(**dict.fromkeys(spent) | changes)
            if not training.is_finished:
                training.open_folder()
                if changes:
                    write_atomically(path / CONFIG, dump_config(training.run, training.learner.settings))
            yield training
