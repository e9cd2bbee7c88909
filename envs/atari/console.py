"""One Atari emulator, frame by frame."""

import os
import sys

import numpy as np
from ale_py import ALEInterface

from jaxcade.envs.atari.games import Game
from jaxcade.envs.spec import AtariProtocol


def open_console(
    game: Game, *, seed: int, show: bool = False, frame_skip: int = 1, max_frames: int = 0
) -> ALEInterface:
    has_display = any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "SDL_VIDEODRIVER")))
    if show and sys.platform == "linux" and not has_display:
        raise ValueError("show_rom needs a display, and there is none; pass False")
    ale = ALEInterface()
    ale.setInt("random_seed", seed)
    ale.setInt("frame_skip", frame_skip)
    ale.setFloat("repeat_action_probability", game.protocol(AtariProtocol()).sticky)
    ale.setInt("max_num_frames_per_episode", max_frames)
    ale.setBool("display_screen", bool(show))
    ale.loadROM(game.rom)
    return ale


def capture(ale: ALEInterface, screen: str) -> np.ndarray:
    """Returns what this screen is made from: the console's memory for `ram`, and otherwise its grey picture."""
    return ale.getRAM() if screen == "ram" else ale.getScreenGrayscale()


def legal_actions(ale: ALEInterface) -> tuple[int, ...]:
    return tuple(action.value for action in ale.getMinimalActionSet())
