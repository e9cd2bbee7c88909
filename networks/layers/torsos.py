"""Torsos: the layers between a network's body and its outputs that remember an episode."""

from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from jaxcade.networks.types import Array, Tree
from jaxcade.trees import select_rows

_LONGEST_FIRST_MEMORY = 200
_MAGNIFICATION, _SELECTIVITY = 10, 8
_HEADS, _HEAD_UNITS = 4, 16
_FIRST_SLOPES = np.array([2, 1 / 2, 1 / 16, 0], np.float32)
"""Each attention head starts with one of these slopes as its preference for recent steps.

The first head reads the last step, and the last head reads all steps alike.
"""


class Torso(nn.Module):
    """A torso is a layer that remembers an episode.

    A subclass writes `blank` and either `step` or, if it can take a sequence at once, `__call__`.
    """

    units: int = 0
    """The torso has this many units. If it is left at 0, the network sets it to `hidden_units`."""

    def blank(self, rows: int) -> Tree:
        """Returns the carry at an episode's start: arrays with a row for each environment."""
        return np.zeros((rows, self.units), np.float32)

    def step(self, carry: Tree, inputs: jax.Array) -> tuple[Tree, jax.Array]:
        """Takes one step, and returns the next carry and the (N, units) outputs."""
        raise NotImplementedError(f"the torso {type(self).__name__} needs a `step` or a `__call__`")

    def __call__(self, carry: Tree, inputs: jax.Array, first: Array) -> tuple[Tree, jax.Array]:
        """Returns the last carry and (T, N, units) outputs for (T, N, F) inputs.

        It forgets all before a `first` step.
        """

        def step(torso: Torso, carry: Tree, seen: Tree) -> tuple[Tree, jax.Array]:
            return torso.step(select_rows(seen[1], self.blank(first.shape[1]), carry), seen[0])

        return nn.scan(step, variable_broadcast=True, split_rngs={"params": False})(self, carry, (inputs, first))


class PlainLSTM(Torso):
    """This torso is Flax's own LSTM cell, with the same names of weights and its inputs multiplied all at once."""

    def blank(self, rows: int) -> Tree:
        return (super().blank(rows),) * 2

    @nn.compact
    def __call__(self, carry: Tree, inputs: jax.Array, first: Array) -> tuple[Tree, jax.Array]:
        return self._unrolled(carry, inputs, first, np.zeros(self.units, np.float32), 1)

    def _unrolled(
        self, carry: Tree, inputs: jax.Array, first: Array, spans: np.ndarray, selectivity: float
    ) -> tuple[Tree, jax.Array]:
        biases = {"i": -spans - np.log(selectivity), "f": spans, "g": 0 * spans, "o": 0 * spans}
        outer = [
            _Gate(inputs.shape[-1], self.units, selectivity ** (gate == "i"), name=f"i{gate}")() for gate in biases
        ]
        inner = [_Gate(self.units, self.units, name=f"h{gate}")(bias) for gate, bias in biases.items()]
        kernel, bias = (jnp.concatenate(parts, -1) for parts in zip(*inner, strict=True))

        def step(carry: Tree, driven: jax.Array) -> tuple[Tree, jax.Array]:
            enters, stays, new, shows = jnp.split(driven + carry[1] @ kernel, 4, -1)
            cell = nn.sigmoid(stays) * carry[0] + nn.sigmoid(enters) * jnp.tanh(new)
            outputs = nn.sigmoid(shows) * jnp.tanh(cell)
            return (cell, outputs), outputs

        return _scanned(step, tuple(carry), inputs @ jnp.concatenate(outer, -1) + bias, first)


class LSTM(PlainLSTM):
    """This torso is the long short-term memory of Hochreiter and Schmidhuber (1997)."""

    @nn.compact
    def __call__(self, carry: Tree, inputs: jax.Array, first: Array) -> tuple[Tree, jax.Array]:
        after, states = self._unrolled(carry, inputs, first, _log_spans(self.units), _SELECTIVITY)
        return after, _read_out(inputs, states, _changes(carry[1], states, first), self.units)


class _Gate(nn.Module):
    rows: int
    units: int
    variance: float = 1

    @nn.compact
    def __call__(self, first_bias: Array | None = None) -> Any:
        """Returns a kernel for the inputs or, given `first_bias`, a kernel and a bias for the last outputs."""
        if first_bias is None:
            return self.param(
                "kernel",
                nn.initializers.variance_scaling(self.variance, "fan_in", "truncated_normal"),
                (self.rows, self.units),
            )
        kernel = self.param("kernel", nn.initializers.orthogonal(), (self.rows, self.units))
        return kernel, self.param("bias", lambda _: jnp.float32(first_bias))


class GRU(Torso):
    """This torso is the gated recurrent unit of Cho and others (2014)."""

    @nn.compact
    def __call__(self, carry: Tree, inputs: jax.Array, first: Array) -> tuple[Tree, jax.Array]:
        bias = np.concatenate([-_log_spans(self.units), np.zeros(2 * self.units, np.float32)])
        driven = nn.Dense(len(bias), bias_init=nn.initializers.constant(bias), name="inputs")(inputs)
        kernel = self.param("kernel", nn.initializers.orthogonal(), (self.units, len(bias)))

        def step(carry: jax.Array, driven: jax.Array) -> tuple[jax.Array, jax.Array]:
            outer, inner = jnp.split(driven, 3, -1), jnp.split(carry @ kernel, 3, -1)
            enters, matters = nn.sigmoid(outer[0] + inner[0]), nn.sigmoid(outer[1] + inner[1])
            carry += enters * (jnp.tanh(outer[2] + matters * inner[2]) - carry)
            return carry, carry

        after, states = _scanned(step, carry, driven, first)
        return after, _read_out(inputs, states, _changes(carry, states, first), self.units)


class MinGRU(Torso):
    """This torso is the minimal GRU of Feng and others (2024).

    Its gates see only the input, so a sequence is one parallel scan.
    """

    @nn.compact
    def __call__(self, carry: Tree, inputs: jax.Array, first: Array) -> tuple[Tree, jax.Array]:
        first_bias = nn.initializers.constant(-_log_spans(self.units) - 2)
        gate = nn.Dense(self.units, kernel_init=_selective(_SELECTIVITY), bias_init=first_bias, name="gate")
        enters = nn.sigmoid(gate(inputs))
        kept, added = (1 - enters) * ~first[..., None], enters * nn.Dense(self.units, name="candidate")(inputs)

        def chained(earlier: Tree, later: Tree) -> Tree:
            return earlier[0] * later[0], earlier[1] * later[0] + later[1]

        kept, added = jax.lax.associative_scan(chained, (kept, added))
        states = kept * carry + added
        return states[-1], _read_out(inputs, states, _changes(carry, states, first), self.units)


class Attention(Torso):
    """This torso attends to the last `window` steps.

    Its carry is their keys and values, and how many of them are of this episode.
    """

    window: int = 64

    def blank(self, rows: int) -> Tree:
        return *[np.zeros((rows, _HEADS, self.window, _HEAD_UNITS), np.float32)] * 2, np.zeros(rows, np.int32)

    @nn.compact
    def __call__(self, carry: Tree, inputs: jax.Array, first: Array) -> tuple[Tree, jax.Array]:
        projected = nn.DenseGeneral((3, _HEADS, _HEAD_UNITS), kernel_init=_selective(2), name="projections")(inputs)
        queries, *new = projected.transpose(2, 1, 3, 0, 4)
        keys, values = (jnp.concatenate(pair, 2) for pair in zip(carry[:2], new, strict=True))
        times = np.arange(len(inputs))[:, None]
        ages = times - jax.lax.cummax(jnp.where(first, times, -carry[2]))
        distances = times + self.window - np.arange(keys.shape[2])
        is_seen = (distances > 0) & (distances <= jnp.minimum(ages.T, self.window)[:, None, :, None])
        recency = self.param("recency", lambda _: jnp.asarray(-_FIRST_SLOPES[:, None] * np.arange(self.window), float))
        logits = queries @ keys.mT / _HEAD_UNITS**0.5 + recency[:, (distances - 1).clip(0, self.window - 1)]
        recalled = (nn.softmax(jnp.where(is_seen, logits, -1e30)) * is_seen) @ values
        carry = keys[:, :, -self.window :], values[:, :, -self.window :], jnp.minimum(ages[-1] + 1, self.window)
        recalled, present = (each.transpose(2, 0, 1, 3).reshape(*first.shape, -1) for each in (recalled, new[1]))
        return carry, _read_out(inputs, recalled, present - recalled, self.units)


TORSOS: dict[str, type[Torso]] = {
    "lstm": LSTM,
    "gru": GRU,
    "mingru": MinGRU,
    "attention": Attention,
    "plain-lstm": PlainLSTM,
}


def _selective(variance: float) -> Any:
    """Returns an initialiser whose weights have `variance` times the usual variance.

    With the usual first weights a gate or a key treats all steps alike, and a rare one is averaged away.
    """
    return nn.initializers.variance_scaling(variance, "fan_in", "normal")


def _log_spans(units: int) -> np.ndarray:
    """Returns gate biases with which half of the units keep things for up to 200 steps (Tallec and Ollivier, 2018).

    With the usual zeros all would halve in each step, and no gradient would reach an old cue.
    """
    return np.linspace(-1, 1, units, dtype=np.float32).clip(0) * np.log(_LONGEST_FIRST_MEMORY, dtype=np.float32)


def _scanned(step: Any, carry: Tree, inputs: jax.Array, first: Array) -> tuple[Tree, jax.Array]:
    def erasing(carry: Tree, seen: Tree) -> tuple[Tree, jax.Array]:
        return step(select_rows(seen[1], jax.tree.map(jnp.zeros_like, carry), carry), seen[0])

    return jax.lax.scan(erasing, carry, (inputs, first))


def _changes(start: jax.Array, states: jax.Array, first: Array) -> jax.Array:
    return states - jnp.concatenate([start[None], states[:-1]]) * ~first[..., None]


def _read_out(inputs: jax.Array, states: jax.Array, changes: jax.Array, units: int) -> jax.Array:
    """Returns a torso's outputs, from its inputs, its states and their magnified changes.

    A speed is a faint change between two large states, and would take long to learn unless it were magnified.
    """
    parts = inputs, nn.LayerNorm(name="states_norm")(states), jnp.tanh(_MAGNIFICATION * changes)
    return nn.relu(nn.Dense(units, name="read_out")(jnp.concatenate(parts, -1)))
