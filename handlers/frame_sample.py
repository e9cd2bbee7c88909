"""A uniform sample of a stream of frames, in bounded memory."""

from typing import Any, Self

import jax
import numpy as np

from jaxcade.envs.spec import Observation


class FrameSample:
    def __init__(self, frame: Observation, size: int, rng: np.random.RandomState) -> None:
        self._frames = jax.tree.map(lambda part: np.zeros((size, *part.shape), part.dtype), frame)
        self._size, self._rng = size, rng
        self.offered = 0

    @classmethod
    def from_state(cls, state: dict[str, Any], rng: np.random.RandomState) -> Self:
        frames = state["frames"]
        sample = cls(jax.tree.map(lambda store: store[0], frames), len(jax.tree.leaves(frames)[0]), rng)
        sample.set_state(state)
        return sample

    def offer(self, frames: Observation) -> None:
        """Once the sample is full, the nth frame replaces one in it with a chance of size / n."""
        numbers = self.offered + np.arange(len(jax.tree.leaves(frames)[0]))
        slots = np.where(numbers < self._size, numbers, self._rng.randint(numbers + 1))
        kept = slots < self._size
        for store, part in zip(jax.tree.leaves(self._frames), jax.tree.leaves(frames), strict=True):
            store[slots[kept]] = part[kept]
        self.offered += len(numbers)

    def frames(self) -> Observation:
        return jax.tree.map(lambda store: store[: self.offered], self._frames)

    def get_state(self) -> dict[str, Any]:
        return {"frames": jax.tree.map(np.copy, self._frames), "offered": self.offered}

    def set_state(self, state: dict[str, Any]) -> None:
        self._frames, self.offered = jax.tree.map(np.copy, state["frames"]), state["offered"]
