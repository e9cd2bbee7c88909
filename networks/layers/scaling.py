"""From stacks of frames to the floats that a network sees."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp

from jaxcade.networks.kernels.convolution import Frames
from jaxcade.networks.layers.fusion import materialize
from jaxcade.networks.types import Array, Numeric

_MAX_CENTRED_VECTOR = 20.0


class Scaling(NamedTuple):
    """A scaling either subtracts a mean from the input and multiplies by a gain, or divides the input."""

    mean: Array | None = None
    """The mean is one frame for all rows, unless each row has been shifted."""
    gain: Numeric = 1.0
    divisor: int = 1

    def __call__(self, stacks: jax.Array, arrange: Callable[[jax.Array], jax.Array] = lambda x: x) -> jax.Array:
        """Returns the stacks as scaled floats. `arrange` puts the pixels in another order first."""
        x = arrange(stacks).astype(jnp.float32)
        if self.mean is None:
            return x / self.divisor
        means = self.mean.reshape(-1, 1, *stacks.shape[2:])
        x = (x - arrange(jnp.broadcast_to(means, (len(means), *stacks.shape[1:])))) * self.gain
        # A feature that hardly moved in the warm-up may later drown the others.
        return x.clip(-_MAX_CENTRED_VECTOR, _MAX_CENTRED_VECTOR) if stacks.ndim == 3 else x

    def frames(self, stacks: jax.Array) -> Frames:
        """Returns the stacks as pictures of bytes, with a mean and a gain, for a kernel to scale as it reads them."""
        values = materialize(stacks).reshape(*stacks.shape[:4], -1)
        mean, gain = (jnp.zeros(values.shape[2:]), 1 / self.divisor) if self.mean is None else (self.mean, self.gain)
        return Frames(values, jnp.float32(mean).reshape(-1, *values.shape[2:]), jnp.float32(gain))
