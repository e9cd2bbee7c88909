"""The base class of the learners that have the legacy library's callbacks."""

from collections.abc import Sequence
from typing import Any

import jax
import numpy as np

from jaxcade.envs.spec import Observation
from jaxcade.handlers.rollout import learns
from jaxcade.networks.types import File

_ADVICE = "for an action from an environment's own observation, use jaxcade.load(weights).predict(observation)"


class learner:
    """This base class has the callbacks that `GameHandler` calls.

    Each method does nothing here, so a subclass writes only those it needs.
    """

    has_callbacks = True

    def set_legal_actions(self, legal_actions: Sequence[int]) -> None:
        """Receives the game's own code for each action."""

    def frames_processed(self, frames: Observation, action_performed: int, reward: float) -> None:
        """Receives the frames seen while an action was held, that game action, and the reward that it earned."""

    def get_game_action(self, game_input: Observation = None) -> Any:
        """Returns the next game action. An override that requires `game_input` gets the step's frames."""

    def episode_started(self) -> None:
        """Receives notice that a new game begins, whatever became of the last."""

    def life_lost(self) -> None:
        """Receives notice that the step just processed cost a life."""

    def episode_cut(self) -> None:
        """Receives notice that the game has stopped at a time limit, and not at its end."""

    def save(self, file: File) -> None:
        pass


def newest_frame(frames: Observation) -> Observation:
    """Returns a copy of the last frame, since a script may reuse its buffer."""
    if isinstance(frames, dict):
        return {name: np.array(part[-1]) for name, part in frames.items()}
    return np.array(frames[-1])


def take_input(player: Any, game_input: Observation, current: Observation, is_unplayed: bool) -> None:
    """Keeps `get_game_action` from ignoring an observation that `frames_processed` has not given already."""
    if game_input is None:
        return
    frame = _newest_in(game_input, getattr(getattr(player, "cnn", None), "inpShape", None))
    is_same = current is not None and all(map(np.array_equal, jax.tree.leaves(frame), jax.tree.leaves(current)))
    if current is not None and (is_unplayed or (is_same and learns(player))):
        return
    if learns(player) and current is not None:
        raise ValueError(f"a learner needs each step's frames and reward, through frames_processed; {_ADVICE}")
    frames = {name: [part] for name, part in frame.items()} if isinstance(frame, dict) else [frame]
    actions = player.action_handler.actions
    player.frames_processed(frames, 0 if actions is None else actions[0], 0.0)


def _newest_in(game_input: Observation, shapes: Any) -> Observation:
    """Returns the newest frame in `game_input`, which is one observation or a step's frames."""
    if not shapes:
        return game_input if isinstance(game_input, dict) else np.asarray(game_input)
    try:
        if isinstance(shapes, dict):
            return {name: np.reshape(game_input[name], (-1, *shapes[name][2:]))[-1] for name in shapes}
        return np.reshape(game_input, (-1, *shapes[2:]))[-1]
    except (IndexError, KeyError, TypeError, ValueError) as error:
        raise ValueError(f"this network takes stacks of the shape {shapes}; {_ADVICE}") from error
