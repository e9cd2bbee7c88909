"""For the wrappers that we put between a game and a user's wrapper."""

from typing import Any


class Transparent:
    """This mixin shows the attributes of its `env`, which the wrapper around it expects."""

    def __getattr__(self, name: str) -> Any:
        if name == "env" or name.startswith("__"):
            raise AttributeError(name)
        return getattr(self.env, name)
