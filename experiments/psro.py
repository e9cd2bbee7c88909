"""Trains PSRO: `python experiments/psro.py pgx:kuhn_poker` is `jaxcade train psro` with that."""

from jaxcade.experiments import main

if __name__ == "__main__":
    main("train", "psro")
