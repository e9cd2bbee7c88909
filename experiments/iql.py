"""Trains IQL: `python experiments/iql.py pong --dataset DIR` is `jaxcade train iql ...`."""

from jaxcade.experiments import main

if __name__ == "__main__":
    main("train", "iql")
