"""Trains DQN: `python experiments/dqn.py pong` is `jaxcade train dqn pong`."""

from jaxcade.experiments import main

if __name__ == "__main__":
    main("train", "dqn")
