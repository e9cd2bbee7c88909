"""The legacy callbacks."""

from collections.abc import Callable
from typing import Any, TypeVar

_CALLBACKS = (
    "frames_processed",
    "get_game_action",
    "get_action",
    "game_over",
    "episode_started",
    "episode_cut",
    "life_lost",
)
_ALSO_BATCHED: set[Callable] = set()
Method = TypeVar("Method", bound=Callable)


def also_batched(callback: Method) -> Method:
    """Marks a callback whose work `act` and `learn` do too, so that a loop may bypass it."""
    _ALSO_BATCHED.add(callback)
    return callback


def is_also_batched(callback: Callable) -> bool:
    return callback in _ALSO_BATCHED


class learner:
    """What `GameHandler` calls. Each method does nothing here, so a subclass writes only those it needs."""

    def set_legal_actions(self, legal_actions: Any) -> None:
        """Receives the game's own code for each action."""

    def frames_processed(self, frames: Any, action_performed: Any, reward: float) -> None:
        """Receives the frames seen while an action was held, that game action, and the reward that it earned."""

    def get_game_action(self, game_input: Any = None) -> Any:
        """Returns the next game action. An override that requires `game_input` gets the step's frames."""

    def episode_started(self) -> None:
        """A new game begins, whatever became of the last."""

    def life_lost(self) -> None:
        """The step just processed cost a life."""

    def episode_cut(self) -> None:
        """The game has stopped at a time limit, not at its end."""

    def save(self, file: Any) -> None:
        pass


class BatchedLearner(learner):
    """Plays many environments at once through `act`, and one through the callbacks."""

    @classmethod
    def overridden_callbacks(cls) -> list[str]:
        """The callbacks that a user's subclass replaces, and that batches would therefore bypass."""
        own = [name for name in _CALLBACKS if getattr(cls, name, None) is not getattr(learner, name, None)]
        return [name for name in own if not is_also_batched(getattr(cls, name))]
