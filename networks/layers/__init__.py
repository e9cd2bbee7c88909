"""Flax modules: from stacks of frames to values and policies."""
