"""What stands around an algorithm: the object that users hold, its legacy callbacks, and its saved state."""
