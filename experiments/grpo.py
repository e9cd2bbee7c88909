"""Trains GRPO: `python experiments/grpo.py gym:CartPole-v1` is `jaxcade train grpo gym:CartPole-v1`."""

from jaxcade.experiments import main

if __name__ == "__main__":
    main("train", "grpo")
