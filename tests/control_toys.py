"""Small environments with continuous, factored or masked actions. Each raises at an action that it does not allow."""

import gymnasium
import jax
import jax.numpy as jnp
import numpy as np
from gymnasium import spaces

from jaxcade.envs.functional import Info, JaxEnv

LOW, HIGH = np.float32([0, -50]), np.float32([4, 10])
STEPS = 4


class Toy(gymnasium.Env):
    """Each of four steps shows a new task."""

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.t = 0
        return self.show()

    def step(self, action):
        assert self.action_space.contains(action), action
        reward, self.t = float(self.reward(action)), self.t + 1
        observation, info = self.show()
        return observation, reward, self.t == STEPS, False, info | {"is_success": reward > -0.1, "t": self.t}


class Reach(Toy):
    """Point at the target. Random play scores -1.3, and the best constant action -0.7."""

    observation_space, action_space = spaces.Box(0, 1, (2,)), spaces.Box(LOW, HIGH)
    metadata = {"render_modes": ["rgb_array"]}  # noqa: RUF012

    def __init__(self, bonus=0.0, render_mode=None):
        self.bonus, self.render_mode = bonus, render_mode

    def show(self):
        self.target = self.np_random.random(2, np.float32)
        return self.target, {}

    def reward(self, action):
        return self.bonus - (((action - LOW) / (HIGH - LOW) - self.target) ** 2).sum()

    def render(self):
        return np.full((16, 16, 3), 255 * self.target[0], np.uint8)


class ReachByEye(Reach):
    """The target is a bright cell."""

    observation_space = spaces.Box(0, 255, (6, 6), np.uint8)

    def show(self):
        picture, cell = np.zeros((6, 6), np.uint8), self.np_random.integers(6, size=2)
        picture[tuple(cell)], self.target = 255, cell / 5
        return picture, {}


class Switches(Toy):
    """Copy 14 bits, which have too many combinations to list. Random play scores -2."""

    observation_space = action_space = spaces.MultiBinary(14)

    def show(self):
        self.bits = self.np_random.integers(2, size=14, dtype=np.int8)
        return self.bits, {}

    def reward(self, action):
        return -np.mean(action != self.bits)


class Doors(Toy):
    """The highest open door pays best, and only the mask says which are open. Random legal play scores -1.5."""

    action_space, observation_space = spaces.Discrete(6), spaces.Box(0, 1, (1,))

    def __init__(self, source="info"):
        self.source = source
        if source == "method":
            self.action_masks = lambda: self.open
        if source == "observation":
            self.observation_space = spaces.Dict({"x": self.observation_space, "action_mask": spaces.MultiBinary(6)})

    def show(self):
        self.open = np.int8(self.np_random.permutation(6) < 3) * np.int8(self.t < STEPS)
        x = self.np_random.random(1, np.float32)
        if self.source == "observation":
            return {"x": x, "action_mask": self.open}, {}
        return x, {"action_mask": self.open} if self.source == "info" else {}

    def reward(self, action):
        assert self.open[action], f"door {action} is shut"
        return (action - np.flatnonzero(self.open)[-1]) / 5


class Doubled(gymnasium.RewardWrapper):
    def reward(self, reward):
        return 2 * reward


class JaxToy(JaxEnv):
    def init(self, key):
        return (key, 0), self.show(key, 0.0, 0)

    def step(self, state, action):
        key, t = jax.random.split(state[0])[0], state[1] + 1
        return (key, t), self.show(key, self.reward(state[0], action), t)


class JaxReach(JaxToy):
    observation_space, action_space = (
        property(lambda _: Reach.observation_space),
        property(lambda _: Reach.action_space),
    )

    def show(self, key, reward, t):
        return Info.of(jax.random.uniform(key, (2,)), reward, t == STEPS)

    def reward(self, key, action):
        return -(((action - LOW) / (HIGH - LOW) - jax.random.uniform(key, (2,))) ** 2).sum()


class JaxDoors(JaxToy):
    """A shut door's reward is NaN, which stops any loop."""

    observation_space, action_space = (
        property(lambda _: Doors.observation_space),
        property(lambda _: Doors.action_space),
    )

    def show(self, key, reward, t):
        return Info.of(jax.random.uniform(key, (1,)), reward, t == STEPS, action_mask=self.open(key))

    def open(self, key):
        return jax.random.uniform(key, (6,)).argsort() < 3

    def reward(self, key, action):
        return jnp.where(self.open(key)[action], (action - 5 + self.open(key)[::-1].argmax()) / 5, jnp.nan)


gymnasium.register("Reach-v0", f"{__name__}:Reach", max_episode_steps=STEPS)
gymnasium.register("Doors-v0", Doors, max_episode_steps=STEPS)
