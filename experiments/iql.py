"""Trains IQL: `python experiments/iql.py pong --dataset DIR` is `jaxcade train iql ...`."""

from experiments.cli import main

if __name__ == "__main__":
    main("train", "iql")
