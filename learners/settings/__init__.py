"""Each learner's settings and presets. `--help` reads them, so they need no JAX."""
