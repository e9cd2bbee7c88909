"""Tasks that one frame is not enough for."""

import gymnasium
import jax
import jax.numpy as jnp
import numpy as np
from gymnasium import spaces

from jaxcade.envs import functional
from jaxcade.envs.functional import Info, JaxEnv


class Cue(JaxEnv):
    """One of four cues shows at the start, and naming it `wait` steps later earns 1. Chance is 0.25."""

    wait: int = 50
    observation_space = spaces.Dict({"cue": spaces.Discrete(5), "asks": spaces.Box(0, 1, (), np.float32)})
    action_space = spaces.Discrete(4)

    def init(self, key):
        cue = jax.random.randint(key, (), 0, 4)
        return (cue, jnp.int32(0)), Info.of({"cue": cue, "asks": jnp.float32(0)})

    def step(self, state, action):
        cue, time = state[0], state[1] + 1
        seen, is_over = {"cue": jnp.int32(4), "asks": jnp.float32(time == self.wait)}, time > self.wait
        return (cue, time), Info.of(seen, is_over & (action == cue), is_over)


class Positions(functional.Wrapper):
    """Keeps two numbers of each observation."""

    kept: jax.Array
    observation_space = spaces.Box(-np.inf, np.inf, (2,))

    def init(self, key):
        return self._seen(*self.env.init(key))

    def reset(self, state, key):
        return self.init(key)

    def step(self, state, action):
        return self._seen(*self.env.step(state, action))

    def _seen(self, state, info):
        return state, info.replace(obs=info.obs[self.kept])


def cartpole():
    return Positions(functional.make("gymnax:CartPole-v1"), jnp.array([0, 2]))


def pendulum():
    return Positions(functional.make("gymnax:Pendulum-v1"), jnp.array([0, 1]))


def gym_cartpole():
    env, space = gymnasium.make("CartPole-v1"), spaces.Box(-np.inf, np.inf, (2,))
    return gymnasium.wrappers.TransformObservation(env, lambda seen: seen[::2], space)


def flickering_pong():
    """Half of the frames are blank, at random (Hausknecht and Stone, 2015)."""
    env = gymnasium.make("ale_py:ALE/Pong-v5", frameskip=1, repeat_action_probability=0)
    env = gymnasium.wrappers.AtariPreprocessing(env)
    return gymnasium.wrappers.TransformObservation(env, lambda seen: seen * (env.np_random.random() < 0.5), None)
