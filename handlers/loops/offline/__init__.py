"""Recorded play: its files, the recorder that writes them, and the loop that learns from them."""
