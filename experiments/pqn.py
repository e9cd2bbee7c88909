"""Trains PQN: `python experiments/pqn.py pong` is `jaxcade train pqn pong`."""

from jaxcade.experiments import main

if __name__ == "__main__":
    main("train", "pqn")
