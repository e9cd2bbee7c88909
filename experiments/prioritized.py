"""Trains DQN with prioritized replay: the same program as `jaxcade train prioritized`."""

from jaxcade.experiments import main

if __name__ == "__main__":
    main("train", "prioritized")
