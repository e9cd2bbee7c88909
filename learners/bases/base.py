"""What all learners share: the legacy callbacks, and what a run needs of them. `--help` reads this."""

import logging
from collections.abc import Callable, Iterable
from typing import Any, Protocol, TypeVar

import numpy as np

from jaxcade.envs.spec import Observation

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


def newest_frame(frames: Any) -> Observation:
    """A copy, since a script may reuse its buffer."""
    if isinstance(frames, dict):
        return {name: np.array(part[-1]) for name, part in frames.items()}
    return np.array(frames[-1])


class Trainable(Protocol):
    """What `jaxcade train` needs of any learner.

    Each loop needs more: the host loop a `handlers.rollout.Learner`, the compiled one a `program`, and the offline
    one a `handlers.offline.loop.Student`. A class attribute `default_loop` may name the one to use.
    """

    settings_class: Any
    """Declares the flags."""
    settings: Any
    cnn: Any
    """What evaluation plays."""

    @classmethod
    def for_env(cls, env: Any, preset: str, *, seed: int, load: Any, **changes: Any) -> "Trainable": ...

    def finish_updates(self) -> None: ...

    def metrics(self) -> dict[str, float | None]: ...

    def save(self, file: Any) -> None: ...

    def get_state(self) -> dict[str, Any]: ...

    def set_state(self, state: dict[str, Any]) -> None: ...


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

    default_loop = "host"
    _skipped_by_callbacks: tuple[str, ...] = ()
    """Those of `act` and `learn` whose work the callbacks do without calling them."""

    @classmethod
    def overridden_callbacks(cls) -> list[str]:
        """The callbacks that a user's subclass replaces, and that batches would therefore bypass."""
        own = [name for name in _CALLBACKS if getattr(cls, name, None) is not getattr(learner, name, None)]
        return [name for name in own if not is_also_batched(getattr(cls, name))]

    @classmethod
    def check_overrides(cls) -> None:
        """Called by a loop, which must not bypass a subclass's method in silence."""
        if (callbacks := cls.overridden_callbacks()) and (skipped := cls._users_own(cls._skipped_by_callbacks)):
            cls._warn_of_bypass(skipped, callbacks)

    @classmethod
    def _users_own(cls, names: Iterable[str]) -> list[str]:
        methods = {name: getattr(cls, name) for name in names if hasattr(cls, name)}
        return [name for name, method in methods.items() if not str(method.__module__).startswith("jaxcade.")]

    @classmethod
    def _warn_of_bypass(cls, skipped: list[str], called: list[str]) -> None:
        """No refusal, since the overrides that are called may call the others, or do their work."""
        message = "%s overrides %s, which the loop will not call; do that work in its %s"
        logging.getLogger(__name__).warning(message, cls.__name__, " and ".join(skipped), " or ".join(called))
