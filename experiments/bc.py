"""Trains BC: `python experiments/bc.py pong --dataset DIR` is `jaxcade train bc ...`."""

from jaxcade.experiments import main

if __name__ == "__main__":
    main("train", "bc")
