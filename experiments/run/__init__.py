"""One run: its settings, its parts, its folder and its logs."""
