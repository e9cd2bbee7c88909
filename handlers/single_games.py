"""One game at a time, as the legacy hosts play it: on a console, or in any of our environments."""

from dataclasses import replace
from typing import Any, NamedTuple

import jax
import numpy as np

from envs.base import Environment
from envs.console import legal_actions, open_console
from envs.games import Game
from envs.screens import crop_early, crop_legacy, screen_spec, shrink
from envs.spec import ArraySpec, AtariProtocol, EnvSpec, Observation


class Outcome(NamedTuple):
    """What holding one action led to."""

    frames: Observation
    rewards: list[float]
    lives_lost: int
    terminated: bool
    truncated: bool


class ConsoleGame:
    def __init__(self, game: Game, show: bool, seed: int) -> None:
        self.ale = open_console(game, seed=seed, show=show)
        self._screen = "legacy"
        self._rules = game.protocol(AtariProtocol(noop_max=0))
        self.spec = EnvSpec(game.id, screen_spec(self._screen), legal_actions(self.ale))

    def fit_frames(self, skip: int, screen: str, shape: tuple[int, ...]) -> None:
        self._screen = screen
        protocol = replace(self._rules, frame_skip=skip, screen=screen)
        self.spec = replace(self.spec, observation=ArraySpec(shape, screen_spec(screen).dtype), atari=protocol)

    def start(self) -> None:
        self.ale.reset_game()
        self._previous = self.ale.getScreenGrayscale()

    def play(self, action: int, skip: int) -> Outcome:
        lives, rewards, pictures = self.ale.lives(), [], [self._previous]
        for _ in range(skip):
            if not self.ale.game_over():
                rewards.append(float(self.ale.act(action)))
            pictures.append(self.ale.getScreenGrayscale())
        self._previous = pictures[-1]
        terminated = self.ale.game_over(with_truncation=False)
        lives_lost = max(0, lives - self.ale.lives())
        truncated = self.ale.game_over() and not terminated
        return Outcome(self._frames(np.stack(pictures)), rewards, lives_lost, terminated, truncated)

    def _frames(self, pictures: np.ndarray) -> np.ndarray:
        shape = self.spec.parts[0].shape
        if self._screen == "pooled":
            return shrink(np.maximum(pictures[:-1], pictures[1:]), shape)
        return crop_early(pictures[1:]) if self._screen == "early" else crop_legacy(pictures[1:], shape)


class EnvironmentGame:
    """An environment skips its own frames, so a decision is one step, and its frame stands for them all."""

    ale: Any = None

    def __init__(self, env: Environment) -> None:
        if env.num_envs != 1:
            raise ValueError(f"GameHandler plays one game, and this environment has {env.num_envs} copies")
        self._env = env
        self.spec = env.spec

    def start(self) -> None:
        self._env.reset()

    def play(self, action: int, skip: int) -> Outcome:
        step = self._env.step(np.array([self.spec.actions.index(action)]))
        frames = jax.tree.map(lambda part: part.repeat(skip, 0), step.successor)
        endings = bool(step.terminated[0]), bool(step.truncated[0])
        return Outcome(frames, [float(step.reward[0])], int(step.life_lost[0]), *endings)
