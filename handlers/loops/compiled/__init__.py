"""The compiled loop, for one seed or for many."""
