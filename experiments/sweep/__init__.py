"""A grid of runs: the file that describes it, one run as a process, and the places to run them."""
