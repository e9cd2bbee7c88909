"""Scores saved weights: `python experiments/evaluate.py RUN` is `jaxcade eval RUN`."""

from jaxcade.experiments import main

if __name__ == "__main__":
    main("eval")
