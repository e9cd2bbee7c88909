"""Trains MMD: `python experiments/mmd.py pgx:kuhn_poker` is `jaxcade train mmd` with that."""

from jaxcade.experiments import main

if __name__ == "__main__":
    main("train", "mmd")
