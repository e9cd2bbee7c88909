"""Mapox's grid worlds."""

from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from gymnasium import spaces

from jaxcade.envs.functional.base import Key, State, next_key, raw, static
from jaxcade.envs.multi.base import MultiAgentEnv, Turn
from jaxcade.envs.names import closest, import_extra
from jaxcade.envs.spec import Seats

_GAMES = "find_return", "scouts", "traveling_salesman", "king_hill", "prey"


class Mapox(MultiAgentEnv):
    game: Any = static()
    time_limit: int = static()

    @classmethod
    def named(cls, name: str, length: int = 512, **arguments: Any) -> Self:
        """Builds a game of `length` steps. The other arguments are those of its config."""
        mapox, name = import_extra("mapox", "mapox"), closest(name, _GAMES, "Mapox game")
        config = getattr(mapox, f"{name.title().replace('_', '')}Config")(**arguments)
        # It would report its limit as a true ending, so its own lies beyond ours.
        game = mapox.EnvironmentFactory().create_env(config, length + 2)[0]
        if arguments:  # its maps take only some sizes, and that should show as a fault of the arguments
            jax.eval_shape(game.reset, np.zeros(2, np.uint32))
        return cls(game, length)

    @property
    def seats(self) -> Seats:
        return Seats(self.game.num_agents, is_cooperative=self.game.teams is None)

    @property
    def observation_space(self) -> spaces.Space:
        spec = self.game.observation_spec
        return spaces.Box(0, 1, (*spec.shape[:2], sum(spec.max_value)), bool)  # type: ignore[arg-type]

    @property
    def action_space(self) -> spaces.Space:
        return spaces.Discrete(self.game.action_spec.n)

    def init(self, key: Key) -> tuple[State, Turn]:
        own, later = jax.random.split(key)
        world, step = self.game.reset(own)
        return (world, raw(later)), self._turn(step)

    def step(self, state: State, actions: Any) -> tuple[State, Turn]:
        world, step = self.game.step(state[0], actions, state[1])
        return (world, next_key(state[1])), self._turn(step)

    def _turn(self, step: Any) -> Turn:
        """Returns a step with its categories one-hot. An agent that starves or is caught comes back at once."""
        sizes = self.game.observation_spec.max_value
        seen = jnp.concatenate([step.obs[..., [at]] == np.arange(size) for at, size in enumerate(sizes)], -1)
        turn = Turn.of(seen, step.reward, truncated=step.time.max() >= self.time_limit, action_mask=step.action_mask)
        return turn.replace(life_lost=step.terminated.astype(bool))
