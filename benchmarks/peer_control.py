"""Stable-Baselines3's SAC or PPO with its own defaults, for so many seconds. Prints its steps/s and its score.

PPO gets the normalisation that its documentation asks for on MuJoCo.
"""

import json
import sys
import time

from stable_baselines3 import PPO, SAC
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.vec_env import VecNormalize

UNTIMED_STEPS = 300


def main(algorithm: str, game: str, seconds: float) -> None:
    env = make_vec_env(game, seed=0)
    model = SAC("MlpPolicy", env, seed=0) if algorithm == "sac" else PPO("MlpPolicy", env := VecNormalize(env), seed=0)
    model.learn(UNTIMED_STEPS)
    first, started = model.num_timesteps, time.perf_counter()
    model.learn(10**9, lambda *_: time.perf_counter() - started < seconds, reset_num_timesteps=False)
    rate, env.training = (model.num_timesteps - first) / (time.perf_counter() - started), False
    print(json.dumps({"rate": rate, "score": evaluate_policy(model, env, 10)[0]}))


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], float(sys.argv[3]))
