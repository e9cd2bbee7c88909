"""Trains A3C: `python experiments/a3c.py pong` is `jaxcade train a3c pong`."""

from jaxcade.experiments import main

if __name__ == "__main__":
    main("train", "a3c")
