"""Animal-AI's testbed: every arena of a folder is played once, and passed or failed."""
