"""The heads beyond plain values, and the one that some settings ask for."""

from dataclasses import dataclass

import jax
import jax.numpy as jnp

from jaxcade.networks.algorithms import losses
from jaxcade.networks.algorithms.q_learning import TD_LOSSES, Head, ValueHead
from jaxcade.networks.parts import resolve
from jaxcade.networks.settings import CNNSettings


@dataclass(frozen=True)
class CategoricalHead(Head):
    """An action's outputs are the logits of evenly spaced returns (C51; Bellemare, Dabney and Munos, 2017)."""

    shape: tuple[int]
    low: float = -10.0
    high: float = 10.0

    @property
    def support(self) -> jax.Array:
        return jnp.linspace(self.low, self.high, *self.shape)

    def values(self, outputs: jax.Array) -> jax.Array:
        return jax.nn.softmax(outputs) @ self.support

    def outcomes(self, outputs: jax.Array) -> jax.Array:
        return jnp.broadcast_to(self.support, outputs.shape)

    def mix(self, outputs: jax.Array, chances: jax.Array) -> jax.Array:
        return jnp.log(super().mix(jax.nn.softmax(outputs), chances))

    def loss(self, outputs: jax.Array, targets: jax.Array, next_outputs: jax.Array) -> jax.Array:
        return losses.divergence(outputs, losses.project(targets, jax.nn.softmax(next_outputs), self.support))


def head_for(settings: CNNSettings) -> Head:
    if settings.head:
        return resolve(settings.head, "head", *(name for name in vars(Head) if not name.startswith("_")))
    if settings.atoms:
        return CategoricalHead((settings.atoms,), settings.value_min, settings.value_max)
    return ValueHead(resolve(TD_LOSSES.get(settings.loss, settings.loss), "loss", "__call__"))
