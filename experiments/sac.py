"""Trains SAC: `python experiments/sac.py gym:Pendulum-v1` is `jaxcade train sac gym:Pendulum-v1`."""

from jaxcade.experiments import main

if __name__ == "__main__":
    main("train", "sac")
