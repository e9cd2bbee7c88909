"""The legacy library's hosts and whole-stack stores."""
