"""Keeps the state of any objects with `get_state` and `set_state` on disk. `docs/resuming.md` specifies the format."""
