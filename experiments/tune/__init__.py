"""A search for a learner's settings, with Optuna."""
