"""The equations of learning, as pure functions."""
