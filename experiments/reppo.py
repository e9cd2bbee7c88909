"""Trains REPPO: `python experiments/reppo.py gym:Pendulum-v1` is `jaxcade train reppo gym:Pendulum-v1`."""

from jaxcade.experiments import main

if __name__ == "__main__":
    main("train", "reppo")
