"""Many seeds of one experiment in one compiled program."""

from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import ThreadPoolExecutor
from operator import itemgetter

import jax
import numpy as np

from jaxcade.envs.cores import core_count
from jaxcade.handlers.loops.base import Progress
from jaxcade.handlers.loops.compiled.loop import FAILURES, CompiledLoop
from jaxcade.networks.types import Tree


class MappedLoops:
    """This class advances compiled loops that differ only in their seeds, in one program.

    Each stays an ordinary loop, with a state of its own.
    """

    def __init__(self, loops: Sequence[CompiledLoop]) -> None:
        self._loops = loops
        self._programs: dict[Hashable, Callable] = {}
        self._sizes: dict[Hashable, int] = {}
        """Each call of a program takes so many seeds."""
        # XLA runs such small operations on one core, so on a CPU each core gets some of the seeds.
        self._is_on_cpu = jax.default_backend() == "cpu"
        self._most_in_a_call = -(-len(loops) // (core_count() if self._is_on_cpu else 1))

    def advance(self, active: Sequence[int], end: int | None) -> list[Progress | Exception]:
        """Runs one chunk, up to the step `end` at most, for the `active` loops. They must be at the same step."""
        rounds = self._loops[active[0]].rounds_due(end)
        alike: dict[Hashable, list[int]] = {}
        for index in active:  # a seed may draw a setting, and a callback may change one
            alike.setdefault(self._loops[index].program.sources, []).append(index)
        groups = []
        for sources, seeds in alike.items():
            size = self._sizes.setdefault(sources, min(len(seeds), self._most_in_a_call))
            groups += [seeds[at : at + size] for at in range(0, len(seeds), size)]
        calls = [self._call([self._loops[index] for index in group], rounds) for group in groups]
        with ThreadPoolExecutor(core_count()) as pool:
            results = list(pool.map(lambda call: call(), calls))
        outcomes: dict[int, Progress | Exception] = {}
        for group, outputs in zip(groups, results, strict=True):
            for row, index in enumerate(group):
                try:
                    outcomes[index] = self._loops[index].finish_chunk(jax.tree.map(itemgetter(row), outputs), rounds)
                except FAILURES as error:
                    outcomes[index] = error
        return [outcomes[index] for index in active]

    def _call(self, loops: list[CompiledLoop], rounds: int) -> Callable[[], Tree]:
        program, inputs = loops[0].program, [loop.start_chunk() for loop in loops]
        # Stand-ins, so that nothing compiles when a seed leaves.
        inputs += inputs[:1] * (self._sizes[program.sources] - len(inputs))
        stack = np.stack if self._is_on_cpu else jax.numpy.stack  # NumPy needs no compiling
        stacked = jax.tree.map(lambda *seeds: stack(seeds), *inputs)
        if program.sources not in self._programs:
            mapped = jax.jit(jax.vmap(program, (0, 0, 0, None)), donate_argnums=0)
            self._programs[program.sources] = mapped.lower(*stacked, rounds).compile()
        for loop in loops:
            loop.give_up_games()
        fetch = jax.device_get if self._is_on_cpu else lambda outputs: outputs
        return lambda: fetch(self._programs[program.sources](*stacked, rounds))
