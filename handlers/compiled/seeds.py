"""Many seeds of one experiment in one compiled program."""

from collections.abc import Sequence

from jaxcade.handlers.compiled.loop import CompiledLoop
from jaxcade.handlers.loop import Progress


class MappedLoops:
    """Advances compiled loops that differ only in their seeds. Each stays an ordinary loop, with a state of its own."""

    def __init__(self, loops: Sequence[CompiledLoop]) -> None:
        self._loops = loops

    def advance(self, active: Sequence[int], end: int | None) -> list[Progress | FloatingPointError]:
        """One chunk, up to the step `end` at most, for the loops at these indices. They must be at the same step."""
        outcomes: list[Progress | FloatingPointError] = []
        for loop in (self._loops[index] for index in active):
            try:
                outcomes.append(next(loop.run(end and end - loop.step)))
            except FloatingPointError as error:
                outcomes.append(error)
        return outcomes
