"""Populations, and the strategies that evolve them."""
