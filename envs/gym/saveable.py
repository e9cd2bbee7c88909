"""The Gymnasium environments whose games a run can save."""

from abc import ABC, abstractmethod
from typing import Any

import gymnasium


class Saveable(gymnasium.Env, ABC):
    """A run in such an environment resumes exactly, unless a wrapper is around it, whose own state would be lost."""

    time_limit: int | None = None
    """If it cuts its own games, as a `TimeLimit` around it would, this is their most steps."""

    @abstractmethod
    def get_state(self) -> dict[str, Any]:
        """Returns all that the next steps and resets depend on, as plain values and arrays."""

    @abstractmethod
    def set_state(self, state: dict[str, Any]) -> None: ...
