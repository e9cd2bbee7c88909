"""Games with a goal and a sparse reward, which are hardly ever won by chance."""

import gymnasium
import numpy as np
from gymnasium import spaces


class Lamps(gymnasium.Env):
    """Each action switches one lamp. The game ends when they show the pattern, but has no `compute_terminated`."""

    def __init__(self, count=9):
        lamps = spaces.MultiBinary(count)
        self.observation_space = spaces.Dict(achieved_goal=lamps, desired_goal=lamps)
        self.action_space, self._steps = spaces.Discrete(count), 0

    def compute_reward(self, achieved, desired, info):
        return float(np.array_equal(achieved, desired)) - 1

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self._lamps, self._pattern = self.np_random.integers(0, 2, (2, self.action_space.n), np.int8)
        self._steps = 0
        return self._seen(), {}

    def step(self, action):
        self._lamps[action] ^= 1
        self._steps += 1
        reward = self.compute_reward(self._lamps, self._pattern, {})
        return self._seen(), reward, reward == 0, self._steps >= self.action_space.n, {"is_success": reward == 0}

    def _seen(self):
        return {"achieved_goal": self._lamps.copy(), "desired_goal": self._pattern.copy()}


class Walk(gymnasium.Env):
    """A walk on a ring of places, with a toll in `info`. A fall ends it, whatever the goal."""

    observation_space = spaces.Dict(dict.fromkeys(("achieved_goal", "desired_goal"), spaces.Discrete(7, start=3)))
    action_space = spaces.Discrete(3)
    FALL = 2

    def compute_reward(self, achieved, desired, info):
        return 10.0 * (achieved == desired) - info["toll"]

    def compute_terminated(self, achieved, desired, info):
        return achieved == desired and desired % 2 == 0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        (self._place, self._goal), self._steps = self.np_random.integers(3, 10, 2), 0
        return {"achieved_goal": self._place, "desired_goal": self._goal}, {}

    def step(self, action):
        self._place, self._steps = 3 + (self._place - 3 + (1, -1, 0)[action]) % 7, self._steps + 1
        pair, info = (self._place, self._goal), {"toll": action / 4}
        ended = self.compute_terminated(*pair, info) or action == self.FALL
        seen = {"achieved_goal": self._place, "desired_goal": self._goal}
        return seen, self.compute_reward(*pair, info), ended, self._steps >= 8, info


class Stuck(Walk):
    """In most games the walker falls at once, without having moved."""

    def step(self, action):
        return super().step(self.FALL if not self._steps and self.np_random.random() < 0.93 else action)


class Pointer(gymnasium.Env):
    observation_space = spaces.Dict(dict.fromkeys(("achieved_goal", "desired_goal"), spaces.Box(-1, 1, (3,), float)))
    action_space = spaces.Box(-1, 1, (3,))

    def compute_reward(self, achieved, desired, info):
        return 1000.0 * (np.linalg.norm(achieved - desired, axis=-1) < 0.15)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        (self._place, self._goal), self._steps = self.np_random.uniform(-0.8, 0.8, (2, 3)), 0
        return {"achieved_goal": self._place, "desired_goal": self._goal}, {}

    def step(self, action):
        self._place, self._steps = (self._place + 0.2 * action).clip(-1, 1), self._steps + 1
        seen, reward = (
            {"achieved_goal": self._place, "desired_goal": self._goal},
            self.compute_reward(self._place, self._goal, {}),
        )
        return seen, reward, False, self._steps >= 15, {"is_success": reward > 0}
