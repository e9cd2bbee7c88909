"""Stable-Baselines3's DQN on Pong with the RL Zoo's settings. Prints its steps/s while it learns.

The warm-up is short and epsilon starts at its final value, so that the steps timed are like those that
make up a long run.
"""

import sys
import time

import ale_py
import gymnasium
from stable_baselines3 import DQN
from stable_baselines3.common.env_util import make_atari_env
from stable_baselines3.common.vec_env import VecFrameStack


def main(untimed_steps: int, timed_steps: int) -> None:
    gymnasium.register_envs(ale_py)
    model = DQN(
        "CnnPolicy",
        VecFrameStack(make_atari_env("PongNoFrameskip-v4", seed=0), 4),
        buffer_size=100_000,
        learning_rate=1e-4,
        batch_size=32,
        learning_starts=untimed_steps // 2,
        target_update_interval=1000,
        train_freq=4,
        gradient_steps=1,
        exploration_initial_eps=0.01,
        exploration_final_eps=0.01,
        seed=0,
    )
    model.learn(untimed_steps)
    started = time.perf_counter()
    model.learn(timed_steps, reset_num_timesteps=False)
    print(timed_steps / (time.perf_counter() - started))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
