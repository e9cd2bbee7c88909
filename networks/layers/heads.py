"""What a network says of each action: one value, or a distribution of returns. Each head brings its loss."""

from dataclasses import dataclass

import jax
import jax.numpy as jnp

from jaxcade.networks.algorithms import losses


@dataclass(frozen=True)
class ValueHead:
    """An action's output is its value."""

    shape = ()

    def values(self, outputs: jax.Array) -> jax.Array:
        return outputs

    def outcomes(self, outputs: jax.Array) -> jax.Array:
        """The returns that an output allows for."""
        return outputs

    def compare(
        self, outputs: jax.Array, targets: jax.Array, next_outputs: jax.Array, loss: str
    ) -> tuple[jax.Array, jax.Array]:
        """Each row's loss, and the size of its error. `targets` are the next outcomes after a Bellman step."""
        return losses.td_loss(outputs, targets, loss), jnp.abs(outputs - targets)


@dataclass(frozen=True)
class CategoricalHead:
    """An action's outputs are the logits of evenly spaced returns (C51; Bellemare, Dabney and Munos, 2017)."""

    atoms: int
    low: float
    high: float

    @property
    def shape(self) -> tuple[int]:
        return (self.atoms,)

    @property
    def support(self) -> jax.Array:
        return jnp.linspace(self.low, self.high, self.atoms)

    def values(self, outputs: jax.Array) -> jax.Array:
        return jax.nn.softmax(outputs) @ self.support

    def outcomes(self, outputs: jax.Array) -> jax.Array:
        return jnp.broadcast_to(self.support, outputs.shape)

    def compare(
        self, outputs: jax.Array, targets: jax.Array, next_outputs: jax.Array, loss: str
    ) -> tuple[jax.Array, jax.Array]:
        divergence = losses.divergence(outputs, losses.project(targets, jax.nn.softmax(next_outputs), self.support))
        return divergence, divergence
