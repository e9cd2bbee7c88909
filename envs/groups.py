"""Several environments of one game as one, so that a loop may let them take turns."""

from collections.abc import Sequence
from operator import itemgetter
from typing import Any

import jax
import numpy as np

from jaxcade.envs.base import Environment, Step, checked_actions


class Groups(Environment):
    def __init__(self, groups: Sequence[Environment]) -> None:
        self.groups, self._sizes = list(groups), [group.num_envs for group in groups]
        self.spec, self.num_envs = groups[0].spec, sum(self._sizes)

    def start_games(self) -> np.ndarray:
        return np.concatenate([group.reset() for group in self.groups])

    def send(self, actions: np.ndarray) -> None:
        for group, own in zip(self.groups, split_rows(checked_actions(self, actions), self._sizes), strict=True):
            group.send(own)

    def receive(self) -> Step:
        return Step(*map(np.concatenate, zip(*(group.receive() for group in self.groups), strict=True)))

    def render(self) -> np.ndarray:
        return self.groups[0].render()

    def reseed(self, branch: int) -> None:
        for group in self.groups:
            group.reseed(branch)

    def get_state(self) -> dict[str, Any] | None:
        states = [group.get_state() for group in self.groups]
        return None if None in states else {"groups": states}

    def set_state(self, state: dict[str, Any]) -> None:
        for group, saved in zip(self.groups, state["groups"], strict=True):
            group.set_state(saved)

    def close(self) -> None:
        for group in self.groups:
            group.close()


def split_rows(arrays: Any, sizes: Sequence[int]) -> list[Any]:
    """Splits any tree of arrays along its first axis, into parts of these sizes."""
    ends = np.cumsum(sizes)
    return [jax.tree.map(itemgetter(slice(end - size, end)), arrays) for size, end in zip(sizes, ends, strict=True)]
