"""Learners as pure functions, for the compiled loop."""
