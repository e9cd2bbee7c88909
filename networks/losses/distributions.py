"""What a policy's outputs say of its actions. The action space picks one of these."""

from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.stats import norm

from jaxcade.controls import Controls
from jaxcade.networks.losses import equations
from jaxcade.networks.types import Array, Key

_INSIDE = 1 - 1e-6
"""Squashed actions are clipped to this size, as one at a bound would have no density."""


@jax.tree_util.register_static
@dataclass(frozen=True)
class Categorical:
    """This distribution takes (B, actions) logits as its outputs, and its actions are indices."""

    def sample(self, outputs: Array, key: Key) -> jax.Array:
        return jax.random.categorical(key, outputs)

    def mode(self, outputs: Array) -> jax.Array:
        return outputs.argmax(-1)

    def log_prob(self, outputs: Array, actions: Array) -> jax.Array:
        return equations.chosen(jax.nn.log_softmax(outputs), actions)

    def entropy(self, outputs: Array) -> jax.Array:
        return equations.entropy(outputs)

    def divergence(self, outputs: Array, others: Array) -> jax.Array:
        """Returns the Kullback-Leibler divergence from `others`, under the distribution of `outputs`."""
        return _between_logits(outputs, others)


@jax.tree_util.register_static
@dataclass(frozen=True)
class Factored:
    """This distribution has independent parts: a categorical for each branch, a Gaussian for each continuous number.

    The outputs are the branches' logits, then the means, and then the logarithms of the deviations.
    """

    controls: Controls
    squashed: bool = False
    """This says whether bounded numbers pass through tanh. Otherwise the environment clips them."""

    def sample(self, outputs: Array, key: Key) -> jax.Array:
        """Draws an action for each row. Gradients pass through the continuous numbers."""
        return self.sample_with_log_prob(outputs, key)[0]

    def sample_with_log_prob(self, outputs: Array, key: Key) -> tuple[jax.Array, jax.Array]:
        logits, means, log_deviations = self.parts(outputs)
        choice_key, number_key = jax.random.split(key) if self.controls.choices else (key, key)
        picks = jax.random.categorical(choice_key, logits)
        numbers = means + jnp.exp(log_deviations) * jax.random.normal(number_key, means.shape)
        return self._vector(picks, numbers), self._log_prob(outputs, picks, numbers)

    def mode(self, outputs: Array) -> jax.Array:
        logits, means, _ = self.parts(outputs)
        return self._vector(logits.argmax(-1), means)

    def log_prob(self, outputs: Array, actions: Array) -> jax.Array:
        picks, numbers = jnp.split(actions, [len(self.controls.choices)], -1)
        unsquashed = jnp.where(self._squashes, jnp.arctanh(numbers.clip(-_INSIDE, _INSIDE)), numbers)
        return self._log_prob(outputs, picks.astype(jnp.int32), unsquashed)

    def entropy(self, outputs: Array) -> jax.Array:
        """Returns the distribution's entropy from before any squashing."""
        logits, _, log_deviations = self.parts(outputs)
        return equations.entropy(logits).sum(-1) + (log_deviations + np.log(2 * np.pi * np.e) / 2).sum(-1)

    def divergence(self, outputs: Array, others: Array) -> jax.Array:
        """Returns the Kullback-Leibler divergence from `others`, under the distribution of `outputs`.

        Squashing does not change it.
        """
        (logits, means, logs), (other_logits, other_means, other_logs) = self.parts(outputs), self.parts(others)
        squares = jnp.exp(2 * (logs - other_logs)) + ((means - other_means) * jnp.exp(-other_logs)) ** 2
        of_numbers = other_logs - logs + (squares - 1) / 2
        return _between_logits(logits, other_logits).sum(-1) + of_numbers.sum(-1)

    def parts(self, outputs: Array) -> tuple[jax.Array, jax.Array, jax.Array]:
        """Splits the outputs into logits, means and log deviations.

        The logits are (B, branches, choices), with short branches padded.
        """
        sizes = np.array(self.controls.choices, int)
        within = np.arange(sizes.max(initial=1))
        places = np.where(within < sizes[:, None], (sizes.cumsum() - sizes)[:, None] + within, -1)
        logits = jnp.where(places >= 0, outputs[..., places], -1e30)
        return logits, *jnp.split(outputs[..., sizes.sum() :], 2, -1)  # type: ignore[return-value]

    def _log_prob(self, outputs: Array, picks: Array, numbers: Array) -> jax.Array:
        logits, means, log_deviations = self.parts(outputs)
        of_picks = jnp.take_along_axis(jax.nn.log_softmax(logits), picks[..., None], -1).sum((-2, -1))
        log_slopes = 2 * (np.log(2) - numbers - jax.nn.softplus(-2 * numbers))  # of tanh, in a form that stays finite
        return of_picks + (norm.logpdf(numbers, means, jnp.exp(log_deviations)) - self._squashes * log_slopes).sum(-1)

    def _vector(self, picks: Array, numbers: Array) -> jax.Array:
        return jnp.concatenate([picks.astype(jnp.float32), jnp.where(self._squashes, jnp.tanh(numbers), numbers)], -1)

    @property
    def _squashes(self) -> np.ndarray:
        return np.array(self.controls.bounded, bool) & self.squashed


@jax.tree_util.register_static
@dataclass(frozen=True)
class Written:
    """This distribution is of a text that the network has drawn already, as there are too many to list.

    The outputs are that text's `size` code points, the log probability of each of its tokens, and then the sum of the
    entropies that those were drawn with.
    """

    size: int

    def sample(self, outputs: Array, key: Key) -> jax.Array:
        return self.mode(outputs)

    def mode(self, outputs: Array) -> jax.Array:
        return jnp.asarray(outputs[:, : self.size])

    def log_prob(self, outputs: Array, actions: Array) -> jax.Array:
        return jnp.sum(outputs[:, self.size : -1], 1)

    def entropy(self, outputs: Array) -> jax.Array:
        return jnp.asarray(outputs[:, -1])

    def divergence(self, outputs: Array, others: Array) -> jax.Array:
        """Estimates the Kullback-Leibler divergence from `others` by the drawn tokens, as GRPO's paper does."""
        log_ratios = (others - outputs)[:, self.size : -1]
        return (jnp.expm1(log_ratios) - log_ratios).sum(1)


def _between_logits(logits: Array, others: Array) -> jax.Array:
    """Returns the Kullback-Leibler divergence, computed in logarithms so that a chance of 0 still has a gradient."""
    return (jax.nn.softmax(logits) * (jax.nn.log_softmax(logits) - jax.nn.log_softmax(others))).sum(-1)


Distribution = Categorical | Factored | Written
