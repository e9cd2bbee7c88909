"""Trains PuPO: `python experiments/pupo.py gym:CartPole-v1` is `jaxcade train pupo gym:CartPole-v1`."""

from jaxcade.experiments import main

if __name__ == "__main__":
    main("train", "pupo")
