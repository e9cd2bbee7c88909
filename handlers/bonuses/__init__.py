"""Measures of how new a frame is. Each has `visit(frames)`, which gives a novelty from 0 to 1 for each frame."""
