"""Measures of how new a frame is, from 0 to 1."""
