"""Batches for a network with a torso, which must see each step after those before it."""

from collections.abc import Callable

import jax
from flax import struct

from jaxcade.networks.losses.returns import Batch
from jaxcade.networks.losses.segment import merge_time
from jaxcade.networks.types import UNSET, Array, Network, Numeric, Tree


class Sequences(struct.PyTreeNode):
    """A batch of sequences reads like a `Batch`, whose rows are the steps that are learned from, time by time.

    Before those a sequence has `burn_in` steps that only bring its memory up to date. After them it has the steps that
    their returns bootstrap from.
    """

    stacks: Tree
    """The stacks start with the axes (T, N), as `first` does."""
    first: Array
    cell: Tree
    """This is the torso's cell from before the first step. None is a blank one."""
    actions: Array
    returns: Array = UNSET
    discounts: Array = UNSET
    ends: Array = UNSET
    """This holds, for each row, the row of its next state."""
    burn_in: int = struct.field(pytree_node=False, default=0)

    @property
    def states(self) -> Tree:
        return self.here(self._steps(slice(self.burn_in, None))[0])

    @property
    def next_states(self) -> Tree:
        return self.ahead(self._steps(slice(self.burn_in, None))[0], None)

    def inputs(self, network: Network, variables: Tree) -> tuple[Tree, ...]:
        cell = self.cell
        if self.burn_in:
            cell = network.apply(variables, *self._steps(slice(self.burn_in)), cell, method="remembered")[1]
        return *self._steps(slice(self.burn_in, None)), jax.lax.stop_gradient(cell)

    def here(self, outputs: Tree) -> Tree:
        return jax.tree.map(lambda rows: rows[: len(self.actions)], outputs)

    def ahead(self, outputs: Tree, run: Callable | None) -> Tree:
        return jax.tree.map(lambda rows: rows[self.ends], outputs)

    def in_units(self, reward_unit: Numeric) -> "Sequences":
        return self.replace(returns=self.returns / reward_unit)

    def without_memory(self) -> "Sequences":
        return self.replace(cell=None)

    def _steps(self, times: slice) -> tuple[Tree, Array]:
        return merge_time(jax.tree.map(lambda part: part[times], self.stacks)), self.first[times]


def forward(batch: Batch | Sequences, network: Network, variables: Tree, method: str | Callable) -> tuple[Tree, Tree]:
    """Returns a method's outputs for each row's state and its next state. Those that go unused are never computed."""

    def run(*inputs: Tree) -> Tree:
        return network.apply(variables, *inputs, method=method)

    outputs = run(*batch.inputs(network, variables))
    return batch.here(outputs), batch.ahead(outputs, run)
