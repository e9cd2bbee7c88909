"""Evolves a network: the same program as `jaxcade train evolve`."""

from jaxcade.experiments import main

if __name__ == "__main__":
    main("train", "evolve")
