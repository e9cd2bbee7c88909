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
from jaxcade.envs.multi.base import MultiAgentEnv, Turn
from jaxcade.envs.multi.padding import Padding
from jaxcade.envs.multi.teams import is_cooperative
from jaxcade.envs.names import closest, import_extra
from jaxcade.envs.observations.spaces import space_of
from jaxcade.envs.spec import Seats

_TIME_LIMITS = "max_steps", "episode_length"
_LAST_DAY_IS_A_RULE = "switch_riddle"


class JaxMARL(MultiAgentEnv):
    game: Any = static()
    padding: Padding = static()
    is_cooperative: bool = static()
    time_limit: int | None = static()

    @classmethod
    def named(cls, name: str, **arguments: Any) -> "JaxMARL":
        # Its import prints, and resets the standard streams.
        with mock.patch.multiple(sys, stdout=io.StringIO(), __stdout__=io.StringIO(), stderr=sys.stderr):
            jaxmarl = import_extra("jaxmarl", "jaxmarl")
            name = closest(name, jaxmarl.registered_envs, "JaxMARL environment")
            try:
                game = jaxmarl.make(name, **arguments)
            except TypeError as error:
                raise ValueError(f"JaxMARL cannot make {name}: {error}") from error
        seen = jax.eval_shape(lambda key: _of_each(game, game.reset(key)[0]), np.zeros(2, np.uint32))
        observations = [space_of(jax.tree.map(lambda x: spaces.Box(-np.inf, np.inf, x.shape), each)) for each in seen]
        actions = [_space(game.action_space(agent)) for agent in game.agents]
        limits = [getattr(game, each) for each in _TIME_LIMITS if hasattr(game, each) and name != _LAST_DAY_IS_A_RULE]
        is_team = bool(arguments.get("shared_rewards")) or is_cooperative(game, takes_turns=False)
        return cls(game, Padding(observations, actions, jnp), is_team, min(limits, default=None))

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
        """Plays one step. JaxMARL has no flag for a time limit, so we count the steps."""
        state, steps, key = state
        agents = self.game.agents
        own = [self.padding.action(seat, actions) for seat in range(len(agents))]
        named = tuple(own) if isinstance(agents[0], int) else dict(zip(agents, own, strict=True))
        obs, state, rewards, dones, _ = self.game.step_env(key, state, named)
        reward = jnp.stack(_of_each(self.game, rewards)).ravel()
        done = jnp.stack([dones.get(agent, False) for agent in agents]).ravel()
        is_cut = dones["__all__"] & (steps + 1 >= (self.time_limit or np.inf))
        turn = self._turn(state, obs, reward=reward, terminated=(done | dones["__all__"]) & ~is_cut, truncated=is_cut)
        return (state, steps + 1, next_key(key)), turn

    def _turn(self, state: State, obs: Any, **outcome: Any) -> Turn:
        agents, masks = self.game.agents, None
        with suppress(NotImplementedError):
            legal = getattr(self.game, "get_legal_moves", self.game.get_avail_actions)(state)
            masks = [legal[agent] for agent in agents] if isinstance(self.action_space, spaces.Discrete) else None
        seen = self.padding.observations(_of_each(self.game, obs))
        world = obs.get("world_state") if isinstance(obs, dict) else None
        return Turn.of(seen, action_mask=self.padding.masks(masks), global_state=world, **outcome)


def _of_each(game: Any, values: Any) -> list[Any]:
    """Returns each agent's entry of some values, in the order of the seats.

    STORM numbers its agents. One of its games has them along the first axis of a view, and the last of a table.
    """
    if isinstance(values, dict) and values.keys() == {"observations", "inventory"}:
        return [{"inventory": values["inventory"][..., at], "view": values["observations"][at]} for at in game.agents]
    return [values[agent] for agent in game.agents]


def _space(own: Any) -> spaces.Space:
    if hasattr(own, "n"):
        return spaces.Discrete(int(own.n))
    if hasattr(own, "num_categories"):
        return spaces.MultiDiscrete(np.asarray(own.num_categories))
    low, high = (np.broadcast_to(np.float32(each), own.shape) for each in (own.low, own.high))
    return spaces.Box(low, high)
