"""Trains PPO: `python experiments/ppo.py pong` is `jaxcade train ppo pong`."""

from jaxcade.experiments import main

if __name__ == "__main__":
    main("train", "ppo")
