"""Small environments, and a user's own classes, for the tests."""

import os
import sys
import time
from pathlib import Path

import flax.linen as nn
import gymnasium
import numpy as np
from gymnasium import spaces

from jaxcade import envs
from jaxcade.handlers import evaluate
from jaxcade.learners import AsyncA3CLearner, DQNLearner, DQNTester, PolicyTester
from jaxcade.networks.policy_models import PolicyModel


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
    tester = PolicyTester if isinstance(agent.cnn, PolicyModel) else DQNTester
    return evaluate(envs.make(game, 20, seed=99), tester(1, 3, agent.cnn, epsilon), 100).mean


class Scripted:
    """Plays at random, but with that `skill` takes the right action in Catch."""

    def __init__(self, skill=0.0, choices=None):
        self.skill, self.choices, self.rng = skill, choices, np.random.default_rng(0)

    def prepare(self, spec, num_envs):
        self.choices = self.choices or range(len(spec.actions))

    def act(self, memory, observation, first):
        actions = self.rng.choice(self.choices, len(first))
        if self.skill:
            ball, paddle = (observation == 255).any(1).argmax(1), (observation == 150).any(1).argmax(1)
            actions = np.where(self.rng.random(len(first)) < self.skill, np.sign(ball - paddle) + 1, actions)
        return actions, memory


class CatchEmulator:
    """Catch with the face of a `MinimalGameHandler`. Its game actions are 10, 11 and 12."""

    def __init__(self, seed=0):
        self.game = Catch()
        self.game.reset(seed=seed)

    def get_legal_actions(self):
        return np.array([10, 11, 12])

    def reset(self):
        self.game.reset()

    def step(self, action, clip=None):
        return self.game.step(action - 10)[1]

    def get_gamescreen(self):
        return self.game.observe()

    def get_game_over(self):
        return self.game.row == 6


class CueRecall(gymnasium.Env):
    """One of four corners is lit for two frames. After eight dark ones, naming it earns 1. Chance is 0.25."""

    observation_space = spaces.Box(0, 255, (8, 8), np.uint8)
    action_space = spaces.Discrete(4)
    question_step = 10

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.cue, self.t = int(self.np_random.integers(4)), 0
        return self.observe(), {}

    def step(self, action):
        self.t += 1
        over = self.t > self.question_step
        return self.observe(), float(over and action == self.cue), over, False, {}

    def observe(self):
        frame, (row, column) = np.zeros((8, 8), np.uint8), divmod(self.cue, 2)
        frame[4 * row : 4 * row + 4, 4 * column : 4 * column + 4] = 255 * (self.t < 2)
        frame[3:5, 3:5] = 255 * (self.t == self.question_step)
        return frame


class Faulty(Catch):
    """Raises once there is a file called `fail`, and hangs once there is one called `hang`."""

    def step(self, action):
        if Path("fail").exists():
            raise KeyError("the lamp has gone out")
        if Path("hang").exists():
            Path(f"hanging-{os.getpid()}").touch()
            time.sleep(600)
        return super().step(action)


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


class Overpaying(Catch):
    """From its 300th step on, pays more than float32 can square."""

    steps = 0

    def step(self, action):
        self.steps += 1
        observation, reward, *rest = super().step(action)
        return observation, reward if self.steps < 300 else 3e38, *rest


class Sluggish(Catch):
    """Takes 2 ms a step. Once there is a file called `fail`, it fails in the way that this names."""

    def step(self, action):
        time.sleep(0.002)
        if Path("fail").exists():
            {"raise": lambda: 1 / 0, "exit": sys.exit, "die": lambda: os._exit(1)}[Path("fail").read_text()]()
        return super().step(action)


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


class Gloomy(AsyncA3CLearner):
    def shape_rewards(self, rollout):
        return super().shape_rewards(rollout) - 100


class Soloist(AsyncA3CLearner):
    """Brings its own episode, in the legacy manner."""

    def run_episode(self, emulator):
        emulator.reset()
        self.add_state_to_buffer(emulator.get_gamescreen() / 255)
        action = self.get_game_action(self.frame_buffer)
        reward = emulator.step(action, clip=1)
        self.thread_steps += 1
        self.cnn.accumulate_gradients(
            self.frame_buffer, [self.action_handler.game_action_to_action_ind(action)], [reward]
        )
        self.process_host_cmds()
        parameters, global_vars = self.synchronous_update(self.cnn.get_gradients(), self.thread_steps * self.skip_frame)
        self.cnn.clear_gradients()
        self.cnn.set_parameters(parameters)
        self.update_global_vars(global_vars)
        self.send_stats(np.float32(self.rng.rand()), self.skip_frame)


class Hoarder(DQNLearner):
    def get_state(self):
        return super().get_state() | {"seen": set()}


class Stubborn(DQNLearner):
    def __init__(self, skip_frame, num_actions):
        super().__init__(skip_frame, num_actions)


gymnasium.register("Catch-v0", Catch)
gymnasium.register("CueRecall-v0", CueRecall)
gymnasium.register("Faulty-v0", Faulty)
gymnasium.register("Overpaying-v0", Overpaying)
gymnasium.register("Poisoned-v0", Poisoned)
gymnasium.register("Sluggish-v0", Sluggish)
