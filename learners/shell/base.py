"""What all learners share: the legacy callbacks, and what a run needs of them. `--help` reads this."""

import logging
from collections.abc import Iterable
from typing import Any, Protocol

import numpy as np

from jaxcade.envs.spec import Observation
from jaxcade.networks.types import Saved

CALLBACKS = (
    "frames_processed",
    "get_game_action",
    "get_action",
    "game_over",
    "episode_started",
    "episode_cut",
    "life_lost",
)


def newest_frame(frames: Any) -> Observation:
    """A copy, since a script may reuse its buffer."""
    if isinstance(frames, dict):
        return {name: np.array(part[-1]) for name, part in frames.items()}
    return np.array(frames[-1])


class Trainable(Protocol):
    """What `jaxcade train` needs of any learner.

    Each loop needs more: the host loop a `handlers.rollout.Learner`, and the offline one a
    `handlers.offline.loop.Student`. A class attribute `default_loop` may name the one to use.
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

    def get_state(self) -> Saved: ...

    def set_state(self, state: Saved) -> None: ...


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
        return cls.users_own(CALLBACKS)

    @classmethod
    def check_overrides(cls) -> None:
        """Called by a loop, which must not bypass a subclass's method in silence."""
        if (callbacks := cls.overridden_callbacks()) and (skipped := cls.users_own(cls._skipped_by_callbacks)):
            cls._warn_of_bypass(skipped, callbacks)

    @classmethod
    def users_own(cls, names: Iterable[str]) -> list[str]:
        """Those of these methods that a class outside jaxcade has written."""
        owners = {name: next((base for base in cls.__mro__ if name in vars(base)), None) for name in names}
        homes = {name: (owner.__module__, getattr(cls, name).__module__) for name, owner in owners.items() if owner}
        return [name for name in homes if not all(str(home).startswith("jaxcade.") for home in homes[name])]

    @classmethod
    def _warn_of_bypass(cls, skipped: list[str], called: list[str]) -> None:
        """No refusal, since the overrides that are called may call the others, or do their work."""
        message = "%s overrides %s, which the loop will not call; do that work in its %s"
        logging.getLogger(__name__).warning(message, cls.__name__, " and ".join(skipped), " or ".join(called))

    def _take_input(self, game_input: Any, current: Observation, is_unplayed: bool) -> None:
        """`get_game_action` must not ignore an observation that `frames_processed` has not given already."""
        if game_input is None:
            return
        frame = self._newest_in(game_input)
        is_same = current is not None and all(map(np.array_equal, _parts(frame), _parts(current)))
        is_learner = getattr(self, "learns", hasattr(self, "learn"))
        if current is not None and (is_unplayed or (is_same and is_learner)):
            return
        if is_learner and current is not None:
            raise ValueError("a learner needs each step's frames and reward, through frames_processed; " + _ADVICE)
        frames = {name: [part] for name, part in frame.items()} if isinstance(frame, dict) else [frame]
        self.frames_processed(frames, self._first_action(), 0.0)

    def _newest_in(self, game_input: Any) -> Observation:
        """From one observation, or from a step's frames."""
        if not (shapes := getattr(getattr(self, "cnn", None), "inpShape", None)):
            return game_input
        try:
            if isinstance(shapes, dict):
                return {name: np.reshape(game_input[name], (-1, *shapes[name][2:]))[-1] for name in shapes}
            return np.reshape(game_input, (-1, *shapes[2:]))[-1]
        except (IndexError, KeyError, TypeError, ValueError) as error:
            raise ValueError(f"this network takes stacks of the shape {shapes}; {_ADVICE}") from error

    def _first_action(self) -> Any:
        actions = self.action_handler.actions if hasattr(self, "action_handler") else None
        return 0 if actions is None else actions[0]


_ADVICE = "for an action from an environment's own observation, use jaxcade.load(weights).predict(observation)"


def _parts(frame: Observation) -> list[Any]:
    return [frame[name] for name in sorted(frame)] if isinstance(frame, dict) else [frame]
