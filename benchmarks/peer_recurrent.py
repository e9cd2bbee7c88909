"""sb3-contrib's recurrent PPO with the network and the updates of `memory.py`, for so many seconds. Prints steps/s."""

import sys
import time

from memory_tasks import gym_cartpole
from sb3_contrib import RecurrentPPO
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor, create_mlp
from torch import nn

ENVS, STEPS, UNITS = 16, 128, 64


class Dense(BaseFeaturesExtractor):
    def __init__(self, space) -> None:
        super().__init__(space, UNITS)
        self.layers = nn.Sequential(*create_mlp(space.shape[0], -1, [UNITS, UNITS]))

    def forward(self, observations):
        return self.layers(observations)


def main(seconds: float) -> None:
    network = {"features_extractor_class": Dense, "net_arch": [], "lstm_hidden_size": UNITS}
    network |= {"shared_lstm": True, "enable_critic_lstm": False}
    updates = {"n_steps": STEPS, "batch_size": 256, "n_epochs": 4}
    model = RecurrentPPO("MlpLstmPolicy", make_vec_env(gym_cartpole, ENVS), policy_kwargs=network, seed=0, **updates)
    model.learn(ENVS * STEPS)
    first, started = model.num_timesteps, time.perf_counter()
    while time.perf_counter() - started < seconds:
        model.learn(ENVS * STEPS, reset_num_timesteps=False)
    print((model.num_timesteps - first) / (time.perf_counter() - started))


if __name__ == "__main__":
    main(float(sys.argv[1]))
