"""Trains asynchronous Q-learning: `python experiments/async_q.py pong` is `jaxcade train async-q pong`."""

from jaxcade.experiments import main

if __name__ == "__main__":
    main("train", "async-q")
