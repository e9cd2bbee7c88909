"""The training loops. Each calls the same functions of an algorithm."""
