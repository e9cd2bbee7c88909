"""The heads beyond plain values, and the one that some settings ask for."""

from collections.abc import Callable
from dataclasses import dataclass

import jax
import jax.numpy as jnp
import optax

from jaxcade.networks.losses import equations
from jaxcade.networks.losses.q_learning import TD_LOSSES, Head, ValueHead
from jaxcade.networks.parts import is_users, resolve
from jaxcade.networks.settings import CNNSettings


@dataclass(frozen=True)
class CategoricalHead(Head):
    """This head's outputs are the logits of evenly spaced returns (C51; Bellemare, Dabney and Munos, 2017)."""

    shape: tuple[int]
    low: float = -10.0
    high: float = 10.0

    @property
    def support(self) -> jax.Array:
        return jnp.linspace(self.low, self.high, *self.shape)

    def values(self, outputs: jax.Array) -> jax.Array:
        return _mean(outputs, self.support)

    def outcomes(self, outputs: jax.Array) -> jax.Array:
        return jnp.broadcast_to(self.support, outputs.shape)

    def mix(self, outputs: jax.Array, probs: jax.Array) -> jax.Array:
        return jnp.log(super().mix(jax.nn.softmax(outputs), probs))

    def loss(self, outputs: jax.Array, targets: jax.Array, next_outputs: jax.Array) -> jax.Array:
        return equations.divergence(outputs, equations.project(targets, jax.nn.softmax(next_outputs), self.support))


@dataclass(frozen=True)
class HistogramHead(Head):
    """This head's outputs for an action are the logits of bins, trained toward a Gaussian bump around the target.

    This is HL-Gauss (Farebrother and others, 2024). The bins are evenly spaced in the inverse hyperbolic sine of the
    value, so that one range suits sparse and dense rewards alike.
    """

    shape: tuple[int]
    reach: float = 1000.0
    deviation: float = 0.75
    """This is the standard deviation of the bump, in bins."""

    @property
    def centres(self) -> jax.Array:
        return jnp.linspace(-1, 1, *self.shape) * jnp.arcsinh(self.reach)

    def values(self, outputs: jax.Array) -> jax.Array:
        return jnp.sinh(_mean(outputs, self.centres))

    def mix(self, outputs: jax.Array, probs: jax.Array) -> jax.Array:
        """Mixes the actions as plain values, which is all that a target takes from the next state."""
        return super().mix(self.values(outputs), probs)

    def loss(self, outputs: jax.Array, targets: jax.Array, next_outputs: jax.Array) -> jax.Array:
        centres = self.centres
        place, present = jnp.arcsinh(targets), jax.lax.stop_gradient(_mean(outputs, centres))
        distances = (place[:, None] - centres) / (centres[1] - centres[0])
        bump = jax.nn.softmax(-((distances / self.deviation) ** 2) / 2)
        return _fair_weight(present, place.clip(centres[0], centres[-1])) * equations.divergence(outputs, bump)

    def errors(self, outputs: jax.Array, targets: jax.Array, losses: jax.Array) -> jax.Array:
        return jnp.abs(self.values(outputs) - targets)


def _mean(logits: jax.Array, places: jax.Array) -> jax.Array:
    return jnp.matmul(jax.nn.softmax(logits), places, precision="highest")


def _fair_weight(present: jax.Array, target: jax.Array) -> jax.Array:
    """Returns the slope of sinh between two places on the bins, over its slope at the first.

    With this weight a target pulls by its distance in points, so that a value settles at the mean of a gamble.
    """
    half = jnp.maximum(jnp.abs(target - present) / 2, 1e-3)
    return jnp.cosh((target + present) / 2) / jnp.cosh(present) * jnp.sinh(half) / half


@dataclass(frozen=True, kw_only=True)
class HistogramMeanHead(HistogramHead):
    """This head trains only each histogram's value, by a loss that was written for plain values."""

    td_loss: Callable[[jax.Array, jax.Array], jax.Array]

    def loss(self, outputs: jax.Array, targets: jax.Array, next_outputs: jax.Array) -> jax.Array:
        return self.td_loss(self.values(outputs), targets)


@dataclass(frozen=True)
class ImplicitQuantileHead(Head):
    """This head's outputs are pairs of a quantile of an action's return and its level (Dabney and others, 2018).

    `ImplicitQuantileNetwork` draws the levels.
    """

    shape: tuple[int, int]

    def values(self, outputs: jax.Array) -> jax.Array:
        return self.outcomes(outputs).mean(-1)

    def outcomes(self, outputs: jax.Array) -> jax.Array:
        return outputs[..., 0]

    def loss(self, outputs: jax.Array, targets: jax.Array, next_outputs: jax.Array) -> jax.Array:
        errors, levels = targets[:, None] - outputs[..., :1], outputs[..., 1:]
        return (jnp.abs(levels - (errors < 0)) * optax.huber_loss(errors)).mean(2).sum(1)


def head_for(settings: CNNSettings) -> Head:
    if settings.head:
        return resolve(settings.head, "head", *(name for name in vars(Head) if not name.startswith("_")))
    if settings.atoms:
        return CategoricalHead((settings.atoms,), settings.value_min, settings.value_max)
    if settings.quantiles:
        return ImplicitQuantileHead((settings.quantiles, 2))
    if settings.bins and not is_users(settings.loss):
        return HistogramHead((settings.bins,))
    td_loss = resolve(TD_LOSSES.get(settings.loss, settings.loss), "loss", "__call__")
    return HistogramMeanHead((settings.bins,), td_loss=td_loss) if settings.bins else ValueHead(td_loss)
