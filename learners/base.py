"""The legacy callbacks."""

from typing import Any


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
