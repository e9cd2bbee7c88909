"""A stack of torsos, as a network's layers use it."""

from dataclasses import dataclass
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp

from jaxcade.networks.layers.torsos import TORSOS
from jaxcade.networks.parts import is_users, name_of, resolve
from jaxcade.networks.types import Array, Network, Tree

Cell = Tree
"""A cell holds the torsos' carries, with a row for each environment. It is None where there is no torso."""


@dataclass(frozen=True)
class Memory:
    torso: Network
    layers: int
    name: str
    """The first layer's weights are stored under this name."""

    def blank(self, rows: int) -> Cell:
        return self._joined([self.torso.blank(rows)] * self.layers)

    def __call__(self, features: jax.Array, first: Array | None, cell: Cell) -> tuple[jax.Array, Cell]:
        """Returns the features joined with the torsos' outputs, and the cell after the last step.

        Call it in a compact method.

        Args:
            features: (T * N, F), step after step.
            first: (T, N), where an episode starts. None means one step, which starts one.
            cell: From before the first step. None is a blank one.
        """
        first = jnp.ones((1, len(features)), bool) if first is None else jnp.asarray(first)
        cell = self.blank(first.shape[1]) if cell is None else cell
        carries = [cell] if self.layers == 1 else list(cell)
        carries[0], outputs = self._layer(self.name, carries[0], features.reshape(*first.shape, -1), first)
        for index in range(1, self.layers):
            name = f"{self.name}{index}"
            carries[index], added = self._layer(name, carries[index], nn.LayerNorm(name=f"{name}_norm")(outputs), first)
            outputs += added
        # The present reaches the outputs directly too, so a torso need only learn what to keep.
        return jnp.concatenate([features, outputs.reshape(len(features), -1)], -1), self._joined(carries)

    def _layer(self, name: str, carry: Tree, inputs: jax.Array, first: Array) -> tuple[Tree, jax.Array]:
        after, outputs = self.torso.copy(name=name)(jax.tree.map(jnp.asarray, carry), inputs, first)
        if jax.tree.map(jnp.shape, after) != jax.tree.map(jnp.shape, carry) or outputs.shape[:-1] != first.shape:
            raise ValueError(f"the torso {name_of(self.torso)} must return a carry like its blank, and (T, N, units)")
        return after, outputs

    def _joined(self, carries: list[Tree]) -> Cell:
        return carries[0] if self.layers == 1 else tuple(carries)


def memory_for(settings: Any) -> Memory | None:
    if not (torso := settings.torso):
        return None
    if not is_users(torso):
        own = {"window": settings.attention_steps} if torso == "attention" else {}
        return Memory(
            TORSOS[torso](settings.hidden_units, parent=None, **own),
            settings.torso_layers,
            torso.removeprefix("plain-"),
        )
    if not isinstance(built := resolve(torso, "torso", "blank"), nn.Module):
        raise ValueError(f"the torso {name_of(torso)} is not a flax.linen.Module")
    built = built.clone(units=settings.hidden_units) if getattr(built, "units", None) == 0 else built
    return Memory(built, settings.torso_layers, "torso")
