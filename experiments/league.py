"""Trains a league: `python experiments/league.py pgx:connect_four` is `jaxcade train league` with that."""

from jaxcade.experiments import main

if __name__ == "__main__":
    main("train", "league")
