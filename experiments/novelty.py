"""Trains DQN with a novelty bonus: the same program as `jaxcade train novelty`."""

from jaxcade.experiments import main

if __name__ == "__main__":
    main("train", "novelty")
