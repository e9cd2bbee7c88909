"""One game at a time, as the legacy hosts play it: on a console, or in any of our environments."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from jaxcade.envs.atari.console import capture, legal_actions, open_console
from jaxcade.envs.atari.games import Game
from jaxcade.envs.base import Environment
from jaxcade.envs.observations.screens import frames_of, screen_spec
from jaxcade.envs.spec import AtariProtocol, EnvSpec, Observation
from jaxcade.handlers.as_trained import as_trained, note_statistics, read_as_trained
from jaxcade.handlers.legacy.callbacks import step_frames
from jaxcade.handlers.rollout import learns


class Outcome(NamedTuple):
    """An outcome is what holding one action led to."""

    frames: Observation
    rewards: list[float]
    lives_lost: int
    terminated: bool
    truncated: bool


class ConsoleGame:
    def __init__(self, game: Game, show: bool, seed: int) -> None:
        self.ale = open_console(game, seed=seed, show=show)
        self._game = game
        self.fit_frames(4, "legacy")

    def fit_frames(self, skip: int, screen: str, shape: tuple[int, ...] | None = None) -> None:
        """Sets the screen and the frame skip. The screens that can be made in any size are made in `shape`."""
        protocol = self._game.protocol(AtariProtocol(frame_skip=skip, screen=screen, noop_max=0))
        self._screen = protocol.screen
        frame = screen_spec(self._screen, skip)
        if shape and self._screen in ("pooled", "legacy"):
            frame = replace(frame, shape=shape)
        self.spec = EnvSpec(self._game.seen_through(self._screen).id, frame, legal_actions(self.ale), protocol)

    def observed_by(self, learner: Any) -> AbstractContextManager:
        return nullcontext()

    def start(self) -> None:
        self.ale.reset_game()
        self._previous = capture(self.ale, self._screen)

    def play(self, action: int, skip: int) -> Outcome:
        lives, rewards, pictures = self.ale.lives(), [], [self._previous]
        for _ in range(skip):
            if not self.ale.game_over():
                rewards.append(float(self.ale.act(action)))
            pictures.append(capture(self.ale, self._screen))
        self._previous = pictures[-1]
        terminated = self.ale.game_over(with_truncation=False)
        lives_lost = max(0, lives - self.ale.lives())
        truncated = self.ale.game_over() and not terminated
        frames = frames_of(np.stack(pictures), self._screen, self.spec.parts[0].shape)
        return Outcome(frames, rewards, lives_lost, terminated, truncated)


class EnvironmentGame:
    """This game is played in an environment, which skips its own frames, so a decision is one step."""

    ale: Any = None

    def __init__(self, env: Environment) -> None:
        if env.num_envs != 1:
            raise ValueError(f"GameHandler plays one game, and this environment has {env.num_envs} copies")
        self._env = env

    @property
    def spec(self) -> EnvSpec:
        return self._env.spec

    @contextmanager
    def observed_by(self, learner: Any) -> Iterator[None]:
        """Makes the environment give observations as the learner knows them, within a `with` block.

        Normalisation goes on for a learner, and is frozen for a tester.
        """
        read_as_trained(self._env, learner)
        with nullcontext() if learns(learner) else as_trained(self._env, learner):
            yield
            note_statistics(learner, self._env)

    def start(self) -> None:
        self._env.reset()

    def play(self, action: int, skip: int) -> Outcome:
        step = self._env.step(np.array([self.spec.actions.index(action)]))
        frames = step_frames(self.spec, step.successor, skip)
        endings = bool(step.terminated[0]), bool(step.truncated[0])
        return Outcome(frames, [float(step.reward[0])], int(step.life_lost[0]), *endings)
