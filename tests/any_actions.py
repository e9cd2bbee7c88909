"""The smallest games that take each kind of action, for one agent and for two rivals."""

import jax
import jax.numpy as jnp
from flax import struct
from gymnasium import spaces

from jaxcade.envs.functional import Info, JaxEnv
from jaxcade.envs.multi import MultiAgentEnv, Seats, Turn

ACTIONS = {
    "index": spaces.Discrete(2),
    "continuous": spaces.Box(-1, 1, (1,)),
    "branches": spaces.Tuple([spaces.Discrete(2), spaces.Box(-1, 1, (1,))]),
}


def _sum(action):
    return sum(part.sum() for part in jax.tree.leaves(action))


class Solo(JaxEnv):
    actions: str = struct.field(pytree_node=False, default="index")
    observation_space = property(lambda _: spaces.Box(0, 4, (1,)))
    action_space = property(lambda self: ACTIONS[self.actions])

    def init(self, key):
        return jnp.zeros(1), Info.of(jnp.zeros(1))

    def step(self, time, action):
        return time + 1, Info.of(time + 1, _sum(action), time[0] == 3)


class Duel(MultiAgentEnv):
    actions: str = struct.field(pytree_node=False, default="index")
    seats = Seats(2)
    observation_space, action_space = Solo.observation_space, Solo.action_space

    def init(self, key):
        return jnp.zeros((2, 1)), Turn.of(jnp.zeros((2, 1)))

    def step(self, time, actions):
        sums = jax.vmap(_sum)(actions)
        return time + 1, Turn.of(time + 1, sums - sums[::-1], terminated=time[0, 0] == 3)


def game_for(learner):
    return f"multi:{__name__}:Duel" if hasattr(learner, "plays_seats") else f"jax:{__name__}:Solo"
