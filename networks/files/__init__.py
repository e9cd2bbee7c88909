"""Weights on disk: our format, the legacy pickle, and atomic writes."""
