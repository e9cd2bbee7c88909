"""Trains several seeds of one experiment side by side."""

import functools
from collections.abc import Sequence
from contextlib import ExitStack
from statistics import fmean
from typing import cast

from jaxcade.experiments.run.display import Display
from jaxcade.experiments.run.training import Training
from jaxcade.handlers import CompiledLoop, Progress
from jaxcade.handlers.loops.compiled.loop import FAILURES
from jaxcade.handlers.loops.compiled.seeds import MappedLoops
from jaxcade.handlers.process.stop_request import StopRequest


def train_together(trainings: Sequence[Training], stop: StopRequest) -> None:
    """Trains the seeds until each has a `reason` to stop. Those that are behind go first, and so join the others."""
    loops = MappedLoops([cast(CompiledLoop, each.loop) for each in trainings])
    with Display(trainings[0].run, trainings[0].figure) as display, ExitStack() as stack:
        for each in trainings:
            stack.enter_context(each.running(stop, functools.partial(_say, display, each.run.seed)))
        while going := {index: each for index, each in enumerate(trainings) if not each.reason}:
            if stop.signal:
                for each in going.values():
                    each.interrupt()
                break
            step = min(each.loop.step for each in going.values())
            active = [index for index, each in going.items() if each.loop.step == step]
            end = min(filter(None, (trainings[index].run.steps for index in active)), default=None)
            outcomes = loops.advance(active, end)
            _show(display, trainings)
            _record([trainings[index] for index in active], outcomes, display)
        _show(display, trainings, final=True)


def _record(trainings: list[Training], outcomes: list[Progress | Exception], display: Display) -> None:
    for training, outcome in zip(trainings, outcomes, strict=True):
        try:
            if isinstance(outcome, Exception):
                raise outcome
            training.record(outcome)
        except FAILURES as error:
            training.reason, training.error = "diverged", error
            training.save_weights_only()
            _say(display, training.run.seed, str(error))


def _show(display: Display, trainings: Sequence[Training], final: bool = False) -> None:
    """Shows the seeds' joint progress, with the mean of their own scores as the score."""
    going = [each for each in trainings if not each.reason]
    step = min(each.loop.step for each in going) if going else max(each.loop.step for each in trainings)
    scores = [fmean(each.loop.recent_scores) for each in trainings if each.loop.recent_scores]
    seeds = f"{len(going)}/{len(trainings)}"
    display.show(step, trainings[0].seconds(), scores, {"seeds going": seeds}, final=final)


def _say(display: Display, seed: int, text: str) -> None:
    display.say(f"seed {seed}  {text}")
