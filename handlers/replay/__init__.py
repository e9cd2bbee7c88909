"""Replay on the host: one ring of frames, sampled uniformly or by priority."""
