"""Many seeds of one experiment in one compiled program."""

import functools
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

import jax
import jax.numpy as jnp

from jaxcade.envs.cores import core_count
from jaxcade.handlers.compiled.loop import CompiledLoop
from jaxcade.handlers.loop import Progress
from jaxcade.networks.types import Array, Tree


class MappedLoops:
    """Advances compiled loops that differ only in their seeds. Each stays an ordinary loop, with a state of its own."""

    def __init__(self, loops: Sequence[CompiledLoop]) -> None:
        self._loops = loops
        self._programs: dict[Tree, Callable] = {}
        # XLA runs such small operations on one core, so on a CPU each core gets some of the seeds.
        groups = min(len(loops), core_count()) if jax.default_backend() == "cpu" else 1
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
            results = list(pool.map(lambda call: jax.block_until_ready(call()), calls))
        outcomes: dict[int, Progress | FloatingPointError] = {}
        for group, outputs in zip(groups, results, strict=True):
            for index, own in zip(group, outputs, strict=False):
                try:
                    outcomes[index] = self._loops[index].finish_chunk(own, rounds)
                except FloatingPointError as error:
                    outcomes[index] = error
        return [outcomes[index] for index in active]

    def _call(self, loops: list[CompiledLoop], rounds: int) -> Callable[[], Tree]:
        inputs = [loop.start_chunk() for loop in loops]
        inputs += inputs[:1] * (self._size - len(inputs))  # stand-ins, so that nothing compiles when a seed leaves
        if (program := loops[0].program).algorithm not in self._programs:
            mapped = jax.jit(functools.partial(_mapped, program))
            self._programs[program.algorithm] = mapped.lower(inputs, rounds).compile()
        return functools.partial(self._programs[program.algorithm], inputs, rounds)


def _mapped(program: Callable, inputs: list[Tree], rounds: Array) -> list[Tree]:
    stacked = jax.tree.map(lambda *seeds: jnp.stack(seeds), *inputs)
    leaves, structure = jax.tree.flatten(jax.vmap(lambda each: program(*each, rounds))(stacked))
    return [jax.tree.unflatten(structure, own) for own in zip(*map(jnp.unstack, leaves), strict=True)]
