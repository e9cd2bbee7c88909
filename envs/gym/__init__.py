"""Gymnasium's environments, stepped in this process or in others."""
