"""Trains MAPPO: `python experiments/mappo.py jaxmarl:MPE_simple_spread_v3` is `jaxcade train mappo` with that."""

from jaxcade.experiments import main

if __name__ == "__main__":
    main("train", "mappo")
