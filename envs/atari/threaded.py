"""Real Atari on ALE's threaded vector emulator."""

from typing import Any

import numpy as np
from ale_py import ALEVectorInterface

from jaxcade.envs.atari.console import open_console
from jaxcade.envs.atari.games import Game
from jaxcade.envs.base import Environment, Step, checked_actions, copy_seeds
from jaxcade.envs.cores import core_count
from jaxcade.envs.observations.screens import CROPS, screen_spec
from jaxcade.envs.spec import AtariProtocol, EnvSpec

THREADED_SCREENS = ("pooled", *CROPS)
"""The vector emulator can give only these screens, as it shows neither its memory nor the frames that it skips."""


class Atari(Environment):
    """This environment plays whole Atari games for raw points.

    Nothing is clipped, a lost life goes on, and nobody presses FIRE.
    """

    def __init__(self, game: Game, num_envs: int, seed: int, protocol: AtariProtocol, render: bool) -> None:
        frame = screen_spec(protocol.screen)
        self.num_envs = num_envs
        self._crop = CROPS.get(protocol.screen)
        picture = _picture_size(game) if self._crop or render else {}
        unprocessed = {**picture, "maxpool": False} if self._crop else {}
        self._emulator = _Emulator(game, num_envs, protocol, **unprocessed)
        # An emulator has one kind of output, so a twin of the first copy plays along in colour.
        self._twin = _Emulator(game, 1, protocol, grayscale=False, **picture) if render else None
        self._picture: np.ndarray | None = None
        self._seed = seed
        self.reseed(0)
        self._lives = np.zeros(num_envs, np.int32)
        self.spec = EnvSpec(game.id, frame, self._emulator.actions, protocol)

    def reseed(self, branch: int) -> None:
        self._seeds = copy_seeds(self._seed, self.num_envs, branch)

    def start_games(self) -> np.ndarray:
        pictures, info = self._emulator.reset(self._seeds)
        if self._twin:
            self._picture = self._twin.reset(self._seeds[:1])[0][0, 0]
        self._seeds = np.full_like(self._seeds, -1)  # ALE's "carry on"
        self._lives = info["lives"]
        return self._frames(pictures)

    def send(self, actions: np.ndarray) -> None:
        actions = checked_actions(self, actions)
        self._emulator.send(actions)
        if self._twin:
            self._twin.send(actions[:1])

    def receive(self) -> Step:
        pictures, reward, terminated, truncated, info = self._emulator.receive()
        if self._twin:
            self._picture = self._twin.receive()[0][0, 0]
        ended = terminated | truncated
        frames = successor = self._frames(pictures)
        if ended.any():
            successor = np.where(ended[:, None, None], self._frames(info["final_obs"]), frames)
        life_lost = (info["lives"] < self._lives) & ~ended
        self._lives = info["lives"]
        return Step(frames, reward, terminated, truncated & ~terminated, successor, life_lost, np.ones_like(ended))

    def render(self) -> np.ndarray:
        if self._picture is None:
            raise RuntimeError("make the environment with render=True, and reset it, before rendering")
        return self._picture

    def close(self) -> None:
        self._emulator.close()
        if self._twin:
            self._twin.close()

    def _frames(self, pictures: np.ndarray) -> np.ndarray:
        return self._crop(pictures[:, 0]) if self._crop else pictures[:, 0]


def _picture_size(game: Game) -> dict[str, int]:
    """Returns the game's own picture size, as some have more than 210 lines and any other size would be resampled."""
    return dict(zip(("img_height", "img_width"), open_console(game, seed=0).getScreenDims(), strict=True))


class _Emulator:
    """This class uses ALE's C++ interface, as its Gymnasium wrapper takes no ROM path and clips rewards by default."""

    def __init__(self, game: Game, num_envs: int, protocol: AtariProtocol, **output: Any) -> None:
        self._ale = ALEVectorInterface(
            rom_path=game.rom,
            num_envs=num_envs,
            num_threads=min(num_envs, core_count()),
            frame_skip=protocol.frame_skip,
            repeat_action_probability=protocol.sticky,
            noop_max=protocol.noop_max + 1,  # ALE draws fewer than this
            max_episode_steps=protocol.max_frames,
            stack_num=1,
            use_fire_reset=False,
            reward_clipping=False,
            autoreset_mode="SameStep",
            **output,
        )
        self.actions = tuple(action.value for action in self._ale.get_action_set())
        self._running = False

    def reset(self, seeds: np.ndarray) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        self._finish()
        return self._ale.reset(np.arange(len(seeds)), seeds)

    def send(self, actions: np.ndarray) -> None:
        self._finish()
        self._ale.send(actions, np.ones(len(actions), np.float32))
        self._running = True

    def receive(self) -> tuple[Any, ...]:
        if not self._running:  # ALE would wait for ever
            raise RuntimeError("send actions before receiving their result")
        self._running = False
        return self._ale.recv()

    def close(self) -> None:
        self._finish()
        vars(self).pop("_ale", None)  # its threads end with it

    def _finish(self) -> None:
        """Waits out a step that an exception left running."""
        if self._running:
            self.receive()
