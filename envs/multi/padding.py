"""Gives seats with unequal spaces one space to share, so that one network can play them all."""

import math
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np
from gymnasium import spaces

from jaxcade.envs.actions import scaled


class Padding:
    """A padding fits the seats' unequal spaces into shared ones. `xp` is NumPy or `jax.numpy`."""

    def __init__(self, observations: Sequence[Any], actions: Sequence[Any], xp: Any) -> None:
        self._observations, self._actions, self._xp = observations, actions, xp
        self.observation_space, self.action_space = observations[0], actions[0]
        self._pads_observations, self._pads_actions = (
            any(each != own[0] for each in own) for own in (observations, actions)
        )
        if self._pads_observations:
            self.observation_space = spaces.Box(-np.inf, np.inf, (max(map(spaces.flatdim, observations)),))
        if self._pads_actions and isinstance(actions[0], spaces.Discrete):
            self.action_space = spaces.Discrete(_widest(actions, spaces.Discrete))
        elif self._pads_actions:
            size = _widest(actions, spaces.Box)
            reach = 1 if all(each.is_bounded() for each in actions) else np.inf
            self.action_space = spaces.Box(-reach, reach, (size,))

    def observations(self, each: Sequence[Any]) -> Any:
        if self._pads_observations:
            pairs = zip(self._observations, each, strict=True)
            each = [seen if isinstance(own, spaces.Box) else spaces.flatten(own, seen) for own, seen in pairs]
            return self._padded(each, self.observation_space.shape[0]).astype(np.float32)
        return jax.tree.map(lambda *parts: self._xp.stack(parts), *each)

    def masks(self, each: Sequence[Any] | None) -> Any:
        """Returns the seats' action masks as one array. A seat may not take the actions that only others have."""
        if not (self._pads_actions and isinstance(self.action_space, spaces.Discrete)):
            return None if each is None else self._xp.stack(each)
        return self._padded(each or [np.ones(own.n) for own in self._actions], self.action_space.n)

    def action(self, seat: int, actions: Any) -> Any:
        """Returns one seat's action in its own space, from a batch of actions in the shared space."""
        own, action = self._actions[seat], jax.tree.map(lambda part: part[seat], actions)
        if not self._pads_actions:
            return action
        if isinstance(own, spaces.Discrete):
            return action + int(own.start)
        return scaled(own, action[: math.prod(own.shape)])

    def _padded(self, each: Sequence[Any], size: Any) -> Any:
        flat = [self._xp.ravel(part) for part in each]
        return self._xp.stack([self._xp.pad(part, (0, int(size) - len(part))) for part in flat])


def _widest(own: Sequence[Any], kind: type) -> int:
    if not all(isinstance(each, kind) for each in own):
        raise ValueError(f"the agents' actions differ, and are not all of one kind that can be padded: {own}")
    return max(map(spaces.flatdim, own))
