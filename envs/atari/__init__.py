"""The real Atari emulator, and what shows its games as training does."""
