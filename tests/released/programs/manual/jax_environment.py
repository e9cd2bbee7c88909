import envs
import jax.numpy as jnp
from envs.functional import Info, JaxEnv, Truncation
from gymnasium import spaces
from handlers import CompiledLoop
from learners import PQNLearner


class Corridor(JaxEnv):
    length: int = 8  # fields are traced, so copies may differ in them
    observation_space = spaces.Box(0, 100, ())
    action_space = spaces.Discrete(2)

    def init(self, key):
        return jnp.float32(0), Info.of(jnp.float32(0))

    def step(self, place, action):
        place = jnp.maximum(place + 2 * action - 1, 0)
        return place, Info.of(place, reward=place == self.length, terminated=place == self.length)


env = envs.make(Truncation(Corridor(), max_steps=50), num_envs=16)
for progress in CompiledLoop(env, PQNLearner.for_env(env)).run(50_000):
    print(progress.step, progress.recent_score)

assert progress.recent_score > 0.9  # random play scores 0.46
