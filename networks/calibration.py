"""Fits `centred` input scaling to frames as they pass, on the host or inside compiled code."""

from typing import NamedTuple, Self

import jax
import numpy as np

from jaxcade.networks.optimizer import when
from jaxcade.networks.types import Array, Numeric, Tree
from jaxcade.networks.units import INPUTS, VECTORS
from jaxcade.texts import numbers_in

SAMPLE_FRAMES = 4_000
"""This many frames are drawn to calibrate from a replay that is full already."""
_FEWEST_STEPS_OF_EACH = 64
"""The warm-up sees this many steps of each environment, unless it is shorter than that in all.

Hundreds of environments would otherwise end the warm-up before anything in them had moved.
"""


class Calibration(NamedTuple):
    is_on: Array | np.bool_
    seen: Numeric
    extents: list[tuple[Array, Array, Array]]
    """The extents are the mean, the low and the high of each part of a frame."""

    @classmethod
    def blank(cls, frame: Tree) -> Self:
        def extents(shape: tuple[int, ...]) -> Tree:
            return tuple(np.full(shape, fill, np.float32) for fill in (0, np.inf, -np.inf))

        return cls(np.True_, np.int32(0), [extents(part.shape) for part in jax.tree.leaves(numbers_in(frame))])

    def watch(self, variables: Tree, frames: Tree, steps: int) -> tuple["Calibration", Tree]:
        """Takes in (T, N) more frames of the `steps` that it needs, and refits the `inputs`, while calibration is on.

        Where running statistics decide the `inputs`, it only says when the warm-up is over.
        """
        if INPUTS not in variables:  # nothing is centred, or there is only text
            return self._replace(is_on=np.False_), variables
        ticks, lanes = jax.tree.leaves(frames)[0].shape[:2]

        def refit(_: object) -> tuple[Calibration, Tree]:
            seen, extents = self.seen + ticks * lanes, []
            for part, (mean, low, high) in zip(jax.tree.leaves(numbers_in(frames)), self.extents, strict=True):
                x, xp = part.reshape(-1, *mean.shape), part.__array_namespace__()  # a burst is several frames
                mean = mean + (x.mean(0, dtype=np.float32) - mean) * (ticks * lanes / seen).astype(np.float32)
                extents.append((mean, xp.minimum(low, x.min(0)), xp.maximum(high, x.max(0))))
            is_on = seen < max(steps, min(steps, _FEWEST_STEPS_OF_EACH) * lanes)
            return Calibration(is_on, seen, extents), variables[INPUTS] if VECTORS in variables else _inputs(extents)

        calibration, inputs = when(self.is_on, refit, (self, variables[INPUTS]))
        return calibration, variables if inputs is variables[INPUTS] else variables | {INPUTS: inputs}


def _inputs(extents: list[tuple[Array, Array, Array]]) -> dict[str, Array]:
    """Returns the means and the gains that centre each part of a frame, and give it a range of 4.

    Taking the mean frame away blanks a game's background, so that the network sees only what moves.
    """
    inputs = {}
    for index, (mean, low, high) in enumerate(extents):
        xp = mean.__array_namespace__()
        # A vector's features have units of their own; pixels share one.
        spread = (high.max() - low.min() if mean.ndim > 1 else high - low).astype(np.float32)
        inputs[f"mean{index}"] = mean
        inputs[f"gain{index}"] = 4 / xp.where(
            spread > 1e-6 * xp.abs(mean if mean.ndim == 1 else mean.max()), spread, xp.maximum(spread.max(), 1)
        )
    return inputs
