"""Real Atari on single emulators, whose games can be saved and restored frame for frame."""

from typing import Any

import numpy as np
from ale_py import ALEState

from jaxcade.envs.atari.console import capture, legal_actions, open_console
from jaxcade.envs.atari.games import Game
from jaxcade.envs.base import Environment, Step, checked_actions, copy_seeds
from jaxcade.envs.observations.screens import frames_of, screen_spec
from jaxcade.envs.spec import AtariProtocol, EnvSpec

_NOOP = 0


class ExactAtari(Environment):
    """This environment has the rules of `Atari` and every screen, and its games can be saved.

    The copies take turns on one thread, as a single ALE holds the GIL.
    """

    def __init__(self, game: Game, num_envs: int, seed: int, protocol: AtariProtocol) -> None:
        self.num_envs = num_envs
        self._consoles = [_Console(game, int(each), protocol) for each in copy_seeds(seed, num_envs)]
        frame = screen_spec(protocol.screen, protocol.frame_skip)
        self.spec = EnvSpec(game.id, frame, legal_actions(self._consoles[0].ale), protocol)

    def start_games(self) -> np.ndarray:
        return np.stack([console.start() for console in self._consoles])

    def send(self, actions: np.ndarray) -> None:
        self._codes = [self.spec.actions[index] for index in checked_actions(self, actions)]

    def receive(self) -> Step:
        steps = [console.play(code) for console, code in zip(self._consoles, self._codes, strict=True)]
        return Step(*map(np.array, zip(*steps, strict=True)))

    def render(self) -> np.ndarray:
        return self._consoles[0].ale.getScreenRGB()

    def get_state(self) -> dict[str, Any]:
        return {"consoles": [console.get_state() for console in self._consoles]}

    def set_state(self, state: dict[str, Any]) -> None:
        for console, saved in zip(self._consoles, state["consoles"], strict=True):
            console.set_state(saved)

    def close(self) -> None:
        self._consoles.clear()


class _Console:
    """A console plays one game on one emulator, in a way that can be saved exactly.

    ALE's saved state lacks the held action, the screen and, in some games, the lives. So actions stick here, lives are
    noted here, and a frame is made only from pictures that its own step drew.
    """

    def __init__(self, game: Game, seed: int, protocol: AtariProtocol) -> None:
        self.ale = open_console(game._replace(sticky=0.0), seed=seed, max_frames=protocol.max_frames)
        self._protocol = protocol
        self._rng = np.random.default_rng(seed)
        self._held, self._lives = _NOOP, 0

    def start(self) -> np.ndarray:
        self.ale.reset_game()
        self._held = _NOOP
        for _ in range(self._rng.integers(self._protocol.noop_max + 1)):
            self.ale.act(_NOOP)
            if self.ale.game_over():
                self.ale.reset_game()
        self._lives = self.ale.lives()
        return self._observe([capture(self.ale, self._protocol.screen)])

    def play(self, action: int) -> tuple[Any, ...]:
        """Plays one step, and returns this copy's part of a `Step`."""
        ale, skip, screen = self.ale, self._protocol.frame_skip, self._protocol.screen
        reward, pictures = 0, []
        for index, draw in enumerate(self._rng.random(skip)):
            if draw >= self._protocol.sticky:
                self._held = action
            reward += ale.act(self._held)
            ended = ale.game_over()
            if ended or index >= skip - 2 or screen == "burst":
                pictures.append(capture(ale, screen))
            if ended:
                break
        terminated, life_lost = ale.game_over(with_truncation=False), ale.lives() < self._lives and not ended
        self._lives = ale.lives()
        successor = self._observe(pictures)
        observation = self.start() if ended else successor
        return observation, reward, terminated, ended and not terminated, successor, life_lost, True

    def _observe(self, pictures: list[np.ndarray]) -> np.ndarray:
        screen, skip = self._protocol.screen, self._protocol.frame_skip
        shape = screen_spec(screen).shape
        if screen == "burst":  # where the game had no more frames, its last one stands for them
            return frames_of(np.stack([pictures[0], *pictures, *pictures[-1:] * (skip - len(pictures))]), screen, shape)
        return frames_of(np.stack([pictures[0], pictures[-1]]), screen, shape)[0]

    def get_state(self) -> dict[str, Any]:
        machine = self.ale.cloneState(include_rng=True).serialize()
        return {"machine": machine, "rng": self._rng.bit_generator.state, "held": self._held, "lives": self._lives}

    def set_state(self, state: dict[str, Any]) -> None:
        self.ale.restoreState(ALEState(state["machine"]))
        self._rng.bit_generator.state, self._held, self._lives = state["rng"], state["held"], state["lives"]
