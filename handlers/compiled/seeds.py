"""Many seeds of one experiment in one compiled program."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from operator import itemgetter

import jax
import numpy as np

from jaxcade.envs.cores import core_count
from jaxcade.handlers.compiled.loop import CompiledLoop
from jaxcade.handlers.loop import Progress
from jaxcade.networks.types import Tree


class MappedLoops:
    """Advances compiled loops that differ only in their seeds. Each stays an ordinary loop, with a state of its own."""

    def __init__(self, loops: Sequence[CompiledLoop]) -> None:
        self._loops = loops
        self._programs: dict[Tree, Callable] = {}
        # XLA runs such small operations on one core, so on a CPU each core gets some of the seeds.
        self._is_on_cpu = jax.default_backend() == "cpu"
        groups = min(len(loops), core_count()) if self._is_on_cpu else 1
        self._size = -(-len(loops) // groups)

    def advance(self, active: Sequence[int], end: int | None) -> list[Progress | FloatingPointError]:
        """One chunk, up to the step `end` at most, for the loops at these indices. They must be at the same step."""
        rounds = self._loops[active[0]].rounds_due(end)
        alike: dict[Tree, list[int]] = {}
        for index in active:  # a callback may have changed one seed's settings
            alike.setdefault(self._loops[index].program.algorithm, []).append(index)
        groups = [each[at : at + self._size] for each in alike.values() for at in range(0, len(each), self._size)]
        calls = [self._call([self._loops[index] for index in group], rounds) for group in groups]
        with ThreadPoolExecutor(len(calls)) as pool:
            results = list(pool.map(lambda call: call(), calls))
        outcomes: dict[int, Progress | FloatingPointError] = {}
        for group, outputs in zip(groups, results, strict=True):
            for row, index in enumerate(group):
                try:
                    outcomes[index] = self._loops[index].finish_chunk(jax.tree.map(itemgetter(row), outputs), rounds)
                except FloatingPointError as error:
                    outcomes[index] = error
        return [outcomes[index] for index in active]

    def _call(self, loops: list[CompiledLoop], rounds: int) -> Callable[[], Tree]:
        inputs = [loop.start_chunk() for loop in loops]
        inputs += inputs[:1] * (self._size - len(inputs))  # stand-ins, so that nothing compiles when a seed leaves
        stack = np.stack if self._is_on_cpu else jax.numpy.stack  # NumPy needs no compiling
        stacked, program = jax.tree.map(lambda *seeds: stack(seeds), *inputs), loops[0].program
        if program.algorithm not in self._programs:
            mapped = jax.jit(jax.vmap(program, (0, 0, 0, None)))
            self._programs[program.algorithm] = mapped.lower(*stacked, rounds).compile()
        fetch = jax.device_get if self._is_on_cpu else lambda outputs: outputs
        return lambda: fetch(self._programs[program.algorithm](*stacked, rounds))
