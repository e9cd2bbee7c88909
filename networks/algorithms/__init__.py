"""Learning as pure functions: returns, losses, and each algorithm over a `TrainState`."""
