"""Small environments, and a user's own classes, for the tests."""

import flax.linen as nn
import gymnasium
import numpy as np
from gymnasium import spaces

import envs
from handlers import evaluate
from learners import DQNLearner, DQNTester


class Counter(gymnasium.Env):
    """Each observation spells out (environment, episode, step), all from 1, so none is blank."""

    observation_space = spaces.Box(0, 1e6, (3,), np.float32)
    action_space = spaces.Discrete(2)

    def __init__(self, name=1, length=4, ending="terminated", reward=lambda step: float(step)):
        self.name, self.length, self.ending, self.reward = name, length, ending, reward
        self.episode = 0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.episode, self.t = self.episode + 1, 1
        return self.observe(), {}

    def step(self, action):
        reward = self.reward(self.t)
        self.t += 1
        over = self.t > self.length
        return (
            self.observe(),
            reward,
            over and self.ending == "terminated",
            over and self.ending == "truncated",
            {},
        )

    def observe(self):
        return np.array([self.name, self.episode, self.t], np.float32)


class Endless(Counter):
    """Reward 1 for ever in one state, cut after five steps."""

    def __init__(self, reward=1.0):
        super().__init__(length=5, ending="truncated", reward=lambda step: reward)

    def observe(self):
        return np.ones(3, np.float32)


class Catch(gymnasium.Env):
    """A ball falls down a 7x7 board; +1 if the paddle is under it, else -1. Random play scores about -0.7."""

    action_space = spaces.Discrete(3)

    def __init__(self, zoom=1, colour=False):
        self.zoom, self.colour = zoom, colour
        self.observation_space = spaces.Box(0, 255, (7 * zoom, 7 * zoom) + (3,) * colour, np.uint8)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.row, self.column, self.paddle = 0, int(self.np_random.integers(7)), 3
        return self.observe(), {}

    def step(self, action):
        self.row, self.paddle = self.row + 1, int(np.clip(self.paddle + action - 1, 0, 6))
        over = self.row == 6
        return self.observe(), over * (1.0 if self.paddle == self.column else -1.0), over, False, {}

    def observe(self):
        board = np.full((7, 7, 3), 40, np.uint8)
        board[6, self.paddle], board[self.row, self.column] = (150, 255, 0), (255, 0, 0)
        return (board if self.colour else board[..., 0]).repeat(self.zoom, 0).repeat(self.zoom, 1)


def catch_score(agent, game=Catch, epsilon=0.0):
    return evaluate(envs.make(game, 20, seed=99), DQNTester(1, 3, agent.cnn, epsilon), 100).mean


class Sampler(gymnasium.Env):
    """Shows random members of any space, and notes the actions that it gets."""

    def __init__(self, observation_space, action_space=None):
        self.observation_space, self.action_space = observation_space, action_space or spaces.Discrete(2)
        self.observation_space.seed(0)
        self.received = []

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self.observation_space.sample(), {}

    def step(self, action):
        self.received.append(action)
        return self.observation_space.sample(), 1.0, len(self.received) % 6 == 0, False, {}


class Poisoned(Catch):
    """Pays NaN from its 300th step on."""

    steps = 0

    def step(self, action):
        self.steps += 1
        observation, reward, *rest = super().step(action)
        return observation, reward if self.steps < 300 else np.nan, *rest


class TinyBody(nn.Module):
    @nn.compact
    def __call__(self, x):
        return nn.tanh(nn.Dense(8)(x.reshape(len(x), -1)))


class Pessimist(DQNLearner):
    def shape_rewards(self, rollout):
        return super().shape_rewards(rollout) - 5


class Chatty(DQNLearner):
    """Overrides a legacy callback."""

    def game_over(self):
        print("game over")
        super().game_over()


class Hoarder(DQNLearner):
    def get_state(self):
        return super().get_state() | {"seen": set()}


class Stubborn(DQNLearner):
    def __init__(self, skip_frame, num_actions):
        super().__init__(skip_frame, num_actions)


gymnasium.register("Catch-v0", Catch)
gymnasium.register("Poisoned-v0", Poisoned)
