"""Small JAX environments for the tests."""

import jax
import jax.numpy as jnp
import numpy as np
from gymnasium import spaces

from jaxcade.envs.functional import Info, JaxEnv
from jaxcade.learners import PPOLearner, PQNLearner


class Counter(JaxEnv):
    """Shows (name, episode, step, last action). Its name is drawn once, and its episode count outlives a reset.

    Step t pays t. An episode ends after `length` steps: by truncation if `cuts`.
    """

    length: int = 4
    cuts: bool = False
    observation_space = spaces.Box(0, 1e7, (4,), np.float32)
    action_space = spaces.Discrete(3)

    def init(self, key):
        state = jnp.array([jax.random.randint(key, (), 1, 10**6), 1, 1, 0], jnp.float32)
        return state, Info.of(state)

    def reset(self, state, key):
        state = jnp.array([state[0], state[1] + 1, 1, 0])
        return state, Info.of(state)

    def step(self, state, action):
        new, over = state.at[2].add(1).at[3].set(action), state[2] >= self.length
        return new, Info.of(new, state[2], over & jnp.logical_not(self.cuts), over & self.cuts)


class Endless(JaxEnv):
    """The same reward for ever in one state, cut after five steps."""

    reward: float = 1.0
    observation_space = spaces.Box(0, 1, (3,), np.float32)
    action_space = spaces.Discrete(2)

    def init(self, key):
        return jnp.int32(0), Info.of(jnp.ones(3))

    def step(self, state, action):
        return state + 1, Info.of(jnp.ones(3), self.reward, truncated=state >= 4)


class Catch(JaxEnv):
    """As in `toys.py`: random play scores about -0.7. Its state holds a typed key, as a user's may."""

    observation_space = spaces.Box(0, 255, (7, 7), np.uint8)
    action_space = spaces.Discrete(3)

    def init(self, key):
        state = jnp.int32(0), jax.random.randint(key, (), 0, 7), jnp.int32(3), jax.random.key(0)
        return state, Info.of(self.observe(*state[:3]))

    def step(self, state, action):
        row, column, paddle = state[0] + 1, state[1], (state[2] + action - 1).clip(0, 6)
        reward = (row == 6) * jnp.where(paddle == column, 1, -1)
        return (row, column, paddle, state[3]), Info.of(self.observe(row, column, paddle), reward, row == 6)

    def observe(self, row, column, paddle):
        return jnp.full((7, 7), 40, jnp.uint8).at[6, paddle].set(150).at[row, column].set(255)


class CueRecall(JaxEnv):
    """One of four cues shows at the start. After five blank steps, naming it earns 1. Chance is 0.25."""

    observation_space = spaces.Dict({"cue": spaces.Discrete(5), "asks": spaces.Box(0, 1, (), np.float32)})
    action_space = spaces.Discrete(4)

    def init(self, key):
        cue = jax.random.randint(key, (), 0, 4)
        return (cue, jnp.int32(0)), Info.of({"cue": cue, "asks": jnp.float32(0)})

    def step(self, state, action):
        cue, t = state[0], state[1] + 1
        return (cue, t), Info.of({"cue": jnp.int32(4), "asks": jnp.float32(t == 5)}, (t == 6) & (action == cue), t == 6)


class Pessimist(PQNLearner):
    def shape_rewards(self, rollout):
        return super().shape_rewards(rollout) - 2


class HostBound(PPOLearner):
    def shape_rewards(self, rollout):
        return np.sign(np.asarray(rollout.reward))


class Chatty(PPOLearner):
    """A stored run names this class. It was driven by legacy callbacks then, and saved in the middle of a game."""
