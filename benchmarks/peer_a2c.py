"""Stable-Baselines3's A2C on Pong with the RL Zoo's settings. Prints its steps/s."""

import sys
import time

import ale_py
import gymnasium
from stable_baselines3 import A2C
from stable_baselines3.common.env_util import make_atari_env
from stable_baselines3.common.sb2_compat.rmsprop_tf_like import RMSpropTFLike
from stable_baselines3.common.vec_env import DummyVecEnv, SubprocVecEnv, VecFrameStack

gymnasium.register_envs(ale_py)


def main(untimed_steps: int, timed_steps: int, in_processes: int) -> None:
    vector = SubprocVecEnv if in_processes else DummyVecEnv
    env = VecFrameStack(make_atari_env("PongNoFrameskip-v4", 16, seed=0, vec_env_cls=vector), 4)
    optimizer = {"optimizer_class": RMSpropTFLike, "optimizer_kwargs": {"eps": 1e-5}}
    model = A2C("CnnPolicy", env, ent_coef=0.01, vf_coef=0.25, policy_kwargs=optimizer, seed=0)
    model.learn(untimed_steps)
    started, before = time.perf_counter(), model.num_timesteps
    model.learn(timed_steps, reset_num_timesteps=False)
    print((model.num_timesteps - before) / (time.perf_counter() - started))
    env.close()


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
