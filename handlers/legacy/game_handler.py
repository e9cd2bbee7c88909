"""The hosts of legacy scripts: one game, and a learner that is driven through its callbacks."""

import os
from typing import Any

import numpy as np

from jaxcade.envs import AtariProtocol, Environment, make
from jaxcade.envs.atari.console import legal_actions, open_console
from jaxcade.envs.atari.games import find_game
from jaxcade.envs.ids import canonical, is_atari, is_jax
from jaxcade.envs.observations.screens import SCREENS, crop_legacy
from jaxcade.handlers.action_handler import alias
from jaxcade.handlers.legacy.callbacks import ask_action, takes_game_input, tell
from jaxcade.handlers.legacy.single_games import ConsoleGame, EnvironmentGame
from jaxcade.handlers.random_streams import new_seed

_CONSOLE_ACTIONS = 18


class GameHandler:
    """A game handler plays games for a learner.

    Args:
        rom: A ROM's path, a game's name, an `Environment`, or anything else that `envs.make` takes.
        show_rom: Show an Atari game in a window.
        skip_frame: Frames for which each action is held.
        seed: Drawn from NumPy's global generator if None.
    """

    frameCount = alias("total_frame_count")

    def __init__(
        self, rom: Any, show_rom: bool, skip_frame: int, learner: Any = None, *, seed: int | None = None
    ) -> None:
        self.skipFrame = int(skip_frame)
        if self.skipFrame < 1:
            raise ValueError(f"skip_frame must be at least 1, not {skip_frame}")
        self.total_frame_count = 0
        seed = new_seed() if seed is None else seed
        rom = canonical(os.fsdecode(rom) if isinstance(rom, bytes | os.PathLike) else rom)
        self._game: ConsoleGame | EnvironmentGame
        if is_atari(rom):
            self._game = ConsoleGame(find_game(rom), show_rom, seed)
            self.screen_height, self.screen_width = self._game.ale.getScreenDims()
        else:
            protocol = AtariProtocol(frame_skip=self.skipFrame) if is_jax(rom) else None
            self._game = EnvironmentGame(
                rom if isinstance(rom, Environment) else make(rom, seed=seed, protocol=protocol)
            )
            self.screen_height, self.screen_width = (*self._game.spec.parts[0].shape, 1)[:2]
        self.ale = self._game.ale
        if learner is not None:
            self.set_legal_actions(learner)

    def get_legal_actions(self) -> np.ndarray:
        return np.array(self._game.spec.actions)

    def set_legal_actions(self, learner: Any) -> None:
        _require_callbacks(learner)
        learner.set_legal_actions(self.get_legal_actions())

    def run_one_game(
        self,
        learner: Any,
        neg_reward: bool = False,
        early_return: bool = False,
        clip: bool = True,
        max_episode_frame: float = np.inf,
    ) -> float:
        """Plays until the game ends, and returns the rewards' sum. Calling `game_over` is left to the script.

        Args:
            neg_reward: A lost life costs 1.
            early_return: Stop at the first step that costs points or, with `neg_reward`, a life.
            clip: Each frame's positive reward counts 1. Pass False for the game's real score.
        """
        _require_callbacks(learner)
        with self._game.observed_by(learner):
            return self._play(learner, neg_reward, early_return, clip, max_episode_frame)

    def _play(self, learner: Any, neg_reward: bool, early_return: bool, clip: bool, max_episode_frame: float) -> float:
        self._introduce(learner)
        self._game.start()
        tell(learner, "episode_started")
        with_input = takes_game_input(learner)
        action, total, frames = self._game.spec.actions[0], 0.0, 0
        while frames < max_episode_frame:
            outcome = self._game.play(action, int(self.skipFrame))
            penalty = float(neg_reward and outcome.lives_lost > 0)
            reward = sum(1.0 if clip and points > 0 else points for points in outcome.rewards) - penalty
            learner.frames_processed(outcome.frames, action, reward)
            if outcome.lives_lost:
                tell(learner, "life_lost")
            action = self._legal(ask_action(learner, outcome.frames, with_input))
            total += reward
            frames += self.skipFrame
            self.total_frame_count += self.skipFrame
            if outcome.terminated or (early_return and (reward < 0 or penalty)):
                return total
            if outcome.truncated:
                break
        tell(learner, "episode_cut")
        return total

    def _introduce(self, learner: Any) -> None:
        """Gives the learner the frames that its network knows, and tells it what it plays."""
        if isinstance(self._game, ConsoleGame):
            self._game.fit_frames(int(self.skipFrame), *_screen_for(learner))
        if hasattr(learner, "check_env"):
            learner.check_env(self._game.spec)

    def _legal(self, action: Any) -> int:
        code = np.asarray(getattr(action, "value", action))
        allowed = range(_CONSOLE_ACTIONS) if self.ale else self._game.spec.actions
        if code.size != 1 or code.item() not in allowed:
            raise ValueError(f"get_game_action returned {action!r}, not one of {self._game.spec.actions}")
        return int(code.item())


def _require_callbacks(learner: object) -> None:
    if hasattr(learner, "act") and not hasattr(learner, "frames_processed"):
        raise TypeError(f"{type(learner).__name__} has no legacy callbacks; give it to `HostLoop` or to `evaluate`")


def _screen_for(learner: Any) -> tuple[str, tuple[int, ...]]:
    shape = getattr(getattr(learner, "cnn", None), "inpShape", ())
    frame = tuple(shape[2:]) if len(shape) == 4 else SCREENS["legacy"].shape
    usual = "early" if frame == SCREENS["early"].shape else "legacy"
    return getattr(getattr(learner, "protocol", None), "screen", usual), frame


class MinimalGameHandler:
    """This handler is a bare Atari game that skips frames by itself."""

    def __init__(self, rom: Any, frame_skip: int = 4, show_rom: bool = False, *, seed: int | None = None) -> None:
        seed = new_seed() if seed is None else seed
        self.ale = open_console(find_game(os.fsdecode(rom)), seed=seed, show=show_rom, frame_skip=int(frame_skip))

    def reset(self) -> None:
        self.ale.reset_game()

    def step(self, action: int, clip: float | None = None) -> float:
        """Takes a game action. The reward is limited to between 0 and `clip`, if that is given."""
        reward = self.ale.act(int(getattr(action, "value", action)))
        return reward if clip is None else min(max(reward, 0), clip)

    def get_gamescreen(self, converted: bool = True) -> np.ndarray:
        picture = self.ale.getScreenGrayscale()
        return crop_legacy(picture) if converted else picture[..., None]

    def get_game_over(self) -> bool:
        return self.ale.game_over()

    def get_legal_actions(self) -> np.ndarray:
        return np.array(legal_actions(self.ale))
