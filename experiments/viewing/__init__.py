"""Play as a person sees it: videos, the panel of values, the window and its keys."""
