"""One module for each subcommand, with `add_arguments` and `run`. None imports JAX until it runs."""
