"""JaxMARL's environments."""

import io
import sys
from contextlib import suppress
from typing import Any
from unittest import mock

import jax
import jax.numpy as jnp
import numpy as np
from gymnasium import spaces

from jaxcade.envs.functional.base import Key, State, next_key, raw, static
from jaxcade.envs.multi.base import MultiAgentEnv, Turn, names_a_rivalry
from jaxcade.envs.multi.padding import Padding
from jaxcade.envs.names import closest, import_extra
from jaxcade.envs.spec import Seats

_TIME_LIMITS = "max_steps", "episode_length"
_LAST_DAY_IS_A_RULE = "switch_riddle"


class JaxMARL(MultiAgentEnv):
    game: Any = static()
    padding: Padding = static()
    is_cooperative: bool = static()
    time_limit: float = static()

    @classmethod
    def named(cls, name: str, **arguments: Any) -> "JaxMARL":
        # Its import prints, and resets the standard streams.
        with mock.patch.multiple(sys, stdout=io.StringIO(), __stdout__=io.StringIO(), stderr=sys.stderr):
            jaxmarl = import_extra("jaxmarl", "jaxmarl")
            name = closest(name, jaxmarl.registered_envs, "JaxMARL environment")
            game = jaxmarl.make(name, **arguments)
        seen = jax.eval_shape(game.reset, np.zeros(2, np.uint32))[0]
        observations = [spaces.Box(-np.inf, np.inf, seen[agent].shape) for agent in game.agents]
        actions = [_space(game.action_space(agent)) for agent in game.agents]
        limits = [getattr(game, each, np.inf) for each in _TIME_LIMITS]
        time_limit = np.inf if name == _LAST_DAY_IS_A_RULE else min(limits)
        return cls(game, Padding(observations, actions, jnp), not names_a_rivalry(name), time_limit)

    @property
    def seats(self) -> Seats:
        return Seats(len(self.game.agents), is_cooperative=self.is_cooperative)

    @property
    def observation_space(self) -> spaces.Space:
        return self.padding.observation_space

    @property
    def action_space(self) -> spaces.Space:
        return self.padding.action_space

    def init(self, key: Key) -> tuple[State, Turn]:
        own, later = jax.random.split(key)
        obs, state = self.game.reset(own)
        return (state, jnp.int32(0), raw(later)), self._turn(state, obs)

    def step(self, state: State, actions: Any) -> tuple[State, Turn]:
        """It has no flag for a time limit, so we count the steps."""
        state, steps, key = state
        own = {agent: self.padding.action(seat, actions) for seat, agent in enumerate(self.game.agents)}
        obs, state, rewards, dones, _ = self.game.step_env(key, state, own)
        reward, done = (jnp.stack([each[agent] for agent in self.game.agents]).ravel() for each in (rewards, dones))
        is_cut = dones["__all__"] & (steps + 1 >= self.time_limit)
        turn = self._turn(state, obs, reward=reward, terminated=(done | dones["__all__"]) & ~is_cut, truncated=is_cut)
        return (state, steps + 1, next_key(key)), turn

    def _turn(self, state: State, obs: Any, **outcome: Any) -> Turn:
        agents, masks = self.game.agents, None
        with suppress(NotImplementedError):
            legal = getattr(self.game, "get_legal_moves", self.game.get_avail_actions)(state)
            masks = [legal[agent] for agent in agents] if isinstance(self.action_space, spaces.Discrete) else None
        seen = self.padding.observations([obs[agent] for agent in agents])
        return Turn.of(seen, action_mask=self.padding.masks(masks), global_state=obs.get("world_state"), **outcome)


def _space(own: Any) -> spaces.Space:
    if hasattr(own, "n"):
        return spaces.Discrete(int(own.n))
    if hasattr(own, "num_categories"):
        return spaces.MultiDiscrete(np.asarray(own.num_categories))
    low, high = (np.broadcast_to(np.float32(each), own.shape) for each in (own.low, own.high))
    return spaces.Box(low, high)
