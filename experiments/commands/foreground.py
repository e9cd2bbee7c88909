"""What `train` and `resume` share: running until a limit or a signal, and telling the user how that went."""

import shlex
from contextlib import AbstractContextManager, ExitStack
from typing import TYPE_CHECKING, Any

from jaxcade.experiments.commands.mistakes import describe, fail, reporting_mistakes
from jaxcade.experiments.run.config import RunSettings

if TYPE_CHECKING:
    from jaxcade.experiments.run.training import Training


def follow(run: RunSettings, changes: dict[str, Any]) -> int:
    """Lends this process's devices to the loop of process 0, which answers signals and ends all the processes."""
    from jaxcade.experiments.run.assembly import assemble
    from jaxcade.handlers.process.allocator import keep_freed_memory
    from jaxcade.handlers.process.stop_request import StopRequest

    keep_freed_memory()
    with reporting_mistakes():
        loop: Any = assemble(run, changes).loop
    with StopRequest():
        try:
            loop.follow()
        except ConnectionError as error:
            fail(error, status=1)
    return 0


def train_and_report(opening: AbstractContextManager[list["Training"]], as_seeds: bool) -> int:
    """Trains the runs until they stop, prints their summary, and returns the exit status."""
    from jaxcade.envs.checks import BrokenEnvironment
    from jaxcade.experiments.run.opening import train_all
    from jaxcade.experiments.run.summary import summary, summary_of_seeds
    from jaxcade.handlers import WorkerError
    from jaxcade.handlers.process.allocator import keep_freed_memory
    from jaxcade.handlers.process.stop_request import StopRequest

    keep_freed_memory()
    with ExitStack() as stack:
        with reporting_mistakes():
            trainings = stack.enter_context(opening)
        folder = shlex.quote(str(trainings[0].path.parent if as_seeds else trainings[0].path))
        if all(each.is_finished for each in trainings):
            step = max(each.loop.step for each in trainings)
            print(f"The run reached its limit at step {step:,}. To go on: jaxcade resume {folder} --steps TOTAL")
            return 0
        stop = stack.enter_context(StopRequest())
        try:
            train_all(trainings, stop, as_seeds)
        except KeyboardInterrupt:
            fail(f"stopped without saving. Continue from the last saved state with: jaxcade resume {folder}", 130)
        except BrokenEnvironment as error:
            status = 128 + stop.signal if stop.signal else 1 if isinstance(error, FloatingPointError) else 2
            fail(f"{error}. Mend it, and continue from the last saved state with: jaxcade resume {folder}", status)
        except FloatingPointError as error:
            fail(f"{error} The run is in {folder}.", status=1)
        except WorkerError as error:
            fail(f"{error}\nThe run is saved; continue it with: jaxcade resume {folder}", status=1)
        except OSError as error:
            fail(f"{describe(error)}. The last saved state is safe; continue with: jaxcade resume {folder}", status=1)
    print(*summary_of_seeds(trainings) if as_seeds else summary(trainings[0]), sep="\n")
    if diverged := [each for each in trainings if each.error]:
        fail(f"{', '.join(each.path.name for each in diverged)}: {diverged[0].error}", status=1)
    return 128 + stop.signal if stop.signal else 0
