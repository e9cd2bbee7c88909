"""Fits `centred` input scaling to some frames: all at once, or as they pass inside a compiled loop."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

Tree = Any
_FEWEST_STEPS_OF_EACH = 64
"""Thousands of environments would otherwise end the warm-up before anything in them had moved."""


def measure_inputs(frames: Tree) -> dict[str, Any]:
    """The `inputs` collection for (N, *frame) samples."""
    return _inputs([(x.mean(0, dtype=np.float32), x.min(0), x.max(0)) for x in jax.tree.leaves(frames)])


def _inputs(extents: list[tuple[Any, Any, Any]]) -> dict[str, Any]:
    """Centres each part, from its mean, low and high, and gives it a range of 4.

    Taking the mean frame away blanks a game's background, so that the network sees only what moves.
    """
    inputs = {}
    for index, (mean, low, high) in enumerate(extents):
        xp = mean.__array_namespace__()
        if mean.ndim > 1:  # a vector's features have units of their own; pixels share one
            low, high = low.min(), high.max()
        spread = high.astype(np.float32) - low.astype(np.float32)
        inputs[f"mean{index}"] = mean
        inputs[f"gain{index}"] = 4 / xp.where(spread > 1e-6, spread, xp.maximum(spread.max(), 1))
    return inputs


class WarmUp(NamedTuple):
    """What has been seen so far."""

    is_on: Any
    seen: Any
    extents: list[tuple[Any, Any, Any]]

    @classmethod
    def blank(cls, frame: Tree, is_on: bool) -> "WarmUp":
        fills = 0, np.inf, -np.inf
        extents: Any = [tuple(np.full(x.shape, fill, np.float32) for fill in fills) for x in jax.tree.leaves(frame)]
        return cls(np.bool_(is_on), np.int32(0), extents)

    def watch(self, variables: Tree, frames: Tree, steps: int) -> tuple["WarmUp", Tree]:
        """While it is on, takes in (T, N) more frames of the `steps` that it needs, and refits the `inputs`."""
        if "inputs" not in variables:
            return self, variables
        ticks, lanes = jax.tree.leaves(frames)[0].shape[:2]

        def refit() -> tuple[WarmUp, Tree]:
            seen, extents = self.seen + ticks * lanes, []
            for part, (mean, low, high) in zip(jax.tree.leaves(frames), self.extents, strict=True):
                x = part.reshape(-1, *mean.shape).astype(jnp.float32)  # a burst is several frames
                mean += ticks * lanes / seen * (x.mean(0) - mean)
                extents.append((mean, jnp.minimum(low, x.min(0)), jnp.maximum(high, x.max(0))))
            return WarmUp(seen < max(steps, _FEWEST_STEPS_OF_EACH * lanes), seen, extents), _inputs(extents)

        warm_up, inputs = jax.lax.cond(self.is_on, refit, lambda: (self, variables["inputs"]))
        return warm_up, variables | {"inputs": inputs}
