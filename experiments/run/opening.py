"""Starting runs and taking them up again. Each gives a `Training` for each seed, and holds the folders while open."""

import signal
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from jaxcade.envs.global_generators import seed_globals, seeded_globals
from jaxcade.experiments.run.assembly import Parts, assemble
from jaxcade.experiments.run.config import LIMITS, RunSettings, dump_config, from_origin, stored_settings
from jaxcade.experiments.run.folder import (
    CONFIG,
    ORIGIN,
    RESULTS,
    SEEDS_TO_COME,
    STATE,
    UNTRAINED,
    clear_folder,
    find_seed_folders,
    free_folder,
    new_folder,
    seed_folder,
)
from jaxcade.experiments.run.opponents import keep_opponents, with_kept_opponents
from jaxcade.experiments.run.seeds import train_together
from jaxcade.experiments.run.startup_notes import startup_notes
from jaxcade.experiments.run.tracking import check_installed
from jaxcade.experiments.run.training import Training
from jaxcade.handlers import StateFolder
from jaxcade.handlers.process.stop_request import StopRequest
from jaxcade.networks.files.atomic import write_atomically

_PLACES = ("workers", "address")


@contextmanager
def created(run: RunSettings, changes: dict[str, Any], started: float) -> Iterator[list[Training]]:
    with ExitStack() as stack:
        seeds = range(run.seed, run.seed + (run.seeds or 1))
        assembled = [stack.enter_context(_assembled(run.replace(seed=seed, seeds=None), changes)) for seed in seeds]
        out = free_folder(run.out) if run.out else new_folder(f"{run.algorithm}-{Path(run.env).name}")
        paths = [free_folder(seed_folder(out, seed)) for seed in seeds] if run.seeds else [out]
        with _making_folders(out, has_seeds=bool(run.seeds)):
            trainings = [stack.enter_context(_begun(*each, started)) for each in zip(assembled, paths, strict=True)]
        yield trainings


@contextmanager
def reopened(
    paths: Sequence[Path], changes: dict[str, Any], started: float, objects: Mapping[str, object] | None = None
) -> Iterator[list[Training]]:
    """Restores the runs in these folders, and yields a `Training` for each.

    It changes nothing in a folder unless every state is restored, and that run has more to do.
    """
    changes = RunSettings.check_each(changes)
    with ExitStack() as stack:
        trainings = [stack.enter_context(_restored(path, changes, started, objects or {})) for path in paths]
        _check_alike(trainings)
        for training in trainings:
            if not training.is_finished:
                training.open_folder()
                keep_opponents(training.run, training.path)
                if changes:
                    write_atomically(training.path / CONFIG, dump_config(training.run, training.first_settings))
        yield trainings


def train_all(trainings: Sequence[Training], stop: StopRequest, as_seeds: bool) -> None:
    """Trains each run until it has a `reason` to stop. Only one of several seeds may diverge without raising."""
    for each in trainings:
        each.reason = next(iter(each.limits_spent()), None)
        if each.reason and not each.is_finished:
            each.conclude(stop)
    going = [each for each in trainings if not each.reason]
    with suppress(OSError):  # a closed terminal
        for remark in startup_notes(going[0]) if going else ():
            print(remark, file=sys.stderr)
    if going and as_seeds and going[0].run.loop == "compiled":
        train_together(going, stop)
        return
    for each in going:
        if as_seeds:  # each would otherwise go on from the draws of the one before
            seed_globals(each.run.seed, each.loop.step)
        each.train(stop)


@contextmanager
def _assembled(run: RunSettings, changes: dict[str, Any]) -> Iterator[Parts]:
    with seeded_globals(run.seed):
        parts = assemble(run, changes)
        with parts.loop.env, closing(parts.loop), closing(parts.evaluator):
            yield parts


@contextmanager
def _making_folders(out: Path, has_seeds: bool) -> Iterator[None]:
    """Guards the making of a run's folders, so that a signal waits until all are there.

    After any other ending, the seeds that are there do not pass for all.
    """
    with StopRequest() as stop:
        for earlier in find_seed_folders(out) + [out] * (has_seeds and (out / CONFIG).exists()):
            with StateFolder(earlier / STATE):
                clear_folder(earlier)
        if has_seeds:
            out.mkdir(parents=True, exist_ok=True)
            (out / SEEDS_TO_COME).touch()
        yield
        (out / SEEDS_TO_COME).unlink(missing_ok=True)
    if stop.signal:
        signal.raise_signal(stop.signal)


@contextmanager
def _begun(parts: Parts, path: Path, started: float) -> Iterator[Training]:
    with StateFolder(path / STATE) as states:
        clear_folder(path)  # only now can no other process take it
        (path / UNTRAINED).touch()
        keep_opponents(parts.run, path)
        if parts.run.load:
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
def _restored(path: Path, changes: dict[str, Any], started: float, objects: Mapping[str, object]) -> Iterator[Training]:
    with StateFolder(path / STATE) as states:
        if not states.has_state() and any((path / name).exists() for name in RESULTS):
            raise FileNotFoundError(f"{path} has no saved state; start a new run from its weights with --load")
        run, learner_changes = stored_settings(path, objects)
        places = {name: changes[name] for name in _PLACES if name in changes}
        with _assembled(with_kept_opponents(from_origin(run, path), path).replace(**places), learner_changes) as parts:
            parts = parts._replace(run=parts.run.replace(load=run.load, flip_kernels=run.flip_kernels))
            training = Training(parts, states, started)
            states.restore(**training.stateful_parts())
            if step := training.loop.step:
                seed_globals(run.seed, step)
            # A new limit also lifts the old ones that would stop the run at once.
            spent: dict[str, Any] = dict.fromkeys(training.limits_spent() if changes.keys() & LIMITS else ())
            training.run = training.run.replace(**spent | changes)
            check_installed(training.run.track)
            if training.run.stop_at_score is not None:
                training.evaluator.require("stop_at_score")
            yield training


def _check_alike(trainings: Sequence[Training]) -> None:
    """Refuses seeds whose settings differ, since they share one compiled program."""

    def program_of(each: Training) -> dict[str, object]:
        return each.fixed_settings() | {"seed": None, "env": each.run.env, "chunk_steps": each.run.chunk_steps}

    first, shared = trainings[0], program_of(trainings[0])
    for other in trainings[1:]:
        for name, value in program_of(other).items():
            if value != shared.get(name):
                raise ValueError(f"{first.path} and {other.path} differ in {name}; resume each on its own")
