"""Trains IPPO: `python experiments/ippo.py jaxmarl:MPE_simple_spread_v3` is `jaxcade train ippo` with that."""

from jaxcade.experiments import main

if __name__ == "__main__":
    main("train", "ippo")
