"""One convention for all games of several agents. A game of turns is a simultaneous one in which only one seat acts."""

from abc import ABC, abstractmethod
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from gymnasium import spaces

from jaxcade.envs.functional.base import Key, State
from jaxcade.envs.spec import Observation, Seats


class Turn(struct.PyTreeNode):
    """A turn is what `init` and `step` report.

    All fields but `truncated` and `global_state` have a row for each seat.
    """

    obs: Observation
    reward: Any
    """Any seat may get a reward at any step."""
    acting: Any
    """These flags mark the seats whose actions the next step will read."""
    terminated: Any
    """A seat's flag is true from when it has left. The game ends once all have."""
    action_mask: Any
    truncated: Any
    global_state: Any
    """The global state is for critics alone. Without one, they get all seats' observations."""
    points: Any = None
    """The points are the game's own rewards, where a wrapper may have changed `reward`. Scores count them."""
    life_lost: Any = None
    """These flags mark the seats whose returns end here, in a game that lets them play on."""

    @classmethod
    def of(
        cls,
        obs: Observation,
        reward: Any = 0,
        acting: Any = True,
        terminated: Any = False,
        truncated: Any = False,
        action_mask: Any = None,
        global_state: Any = None,
    ) -> "Turn":
        """Builds a `Turn`, in which a single reward or flag stands for every seat's."""
        fields = jax.tree.leaves((obs, reward, acting, terminated, truncated, action_mask))
        xp: Any = jnp if any(isinstance(each, jax.Array) for each in fields) else np
        seats = len(fields[0])
        reward = xp.broadcast_to(xp.asarray(reward, np.float32), (seats,))
        acting, terminated = (xp.broadcast_to(xp.asarray(each, bool), (seats,)) for each in (acting, terminated))
        mask = None if action_mask is None else xp.asarray(action_mask, bool)
        obs = jax.tree.map(xp.asarray, obs)
        return cls(obs, reward, acting & ~terminated, terminated, mask, xp.asarray(truncated, bool), global_state)

    @property
    def ended(self) -> Any:
        return self.terminated.all() | self.truncated


class MultiAgentEnv(struct.PyTreeNode, ABC):
    """A multi-agent environment is one game as pure JAX functions, which does not restart by itself.

    The spaces are those of any one seat.
    """

    @abstractmethod
    def init(self, key: Key) -> tuple[State, Turn]: ...

    @abstractmethod
    def step(self, state: State, actions: Any) -> tuple[State, Turn]:
        """Plays one step with an action for each seat, and ignores those of the seats that are not acting."""

    @property
    @abstractmethod
    def seats(self) -> Seats: ...

    @property
    @abstractmethod
    def observation_space(self) -> spaces.Space: ...

    @property
    @abstractmethod
    def action_space(self) -> spaces.Space: ...

    def render(self, state: State) -> jax.Array | None:
        """Returns an (H, W, 3) uint8 picture for people, or None if the game has none."""
        return None
