"""The legacy library's callbacks."""
