"""Plain shapes that stand in for JAXAtari's sprites, in games whose rules never read a sprite."""

import os
import shutil
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from platformdirs import user_cache_path

_VERSION = 1
"""Weights that were trained on these shapes must meet the same ones, so a change needs a new version."""
NAME = f"plain-{_VERSION}"
_SCREEN, _DIGIT = (210, 160), (7, 6)
_WHITE, _YELLOW = (236, 236, 236), (252, 252, 84)
_SEGMENTS = ["abcdef", "bc", "abdeg", "abcdg", "bcfg", "acdfg", "acdefg", "abc", "abcdefg", "abcdfg"]
_STROKES: dict[str, Any] = {"a": np.s_[0], "b": np.s_[:4, -1], "c": np.s_[3:, -1], "d": np.s_[-1]}
_STROKES |= {"e": np.s_[3:, 0], "f": np.s_[:4, 0], "g": np.s_[3]}


class Shape(NamedTuple):
    files: str
    """These are file names without `.npy`. One with `{}` stands for the ten digits."""
    size: tuple[int, int]
    """The size is a height and a width, which follow the game's hit boxes."""
    colour: tuple[int, int, int]
    """Each kind of object has its own brightness, so that it shows in grey too."""


_CARS = ["dark_red", "light_green", "dark_green", "light_red", "blue", "brown", "light_blue", "red", "green", "yellow"]
SHAPES = {
    # Pong's and Freeway's mods look for these colours.
    "pong": [
        Shape("background", _SCREEN, (144, 72, 17)),
        Shape("player", (16, 4), (92, 186, 92)),
        Shape("enemy", (16, 4), (250, 170, 120)),
        Shape("ball", (4, 2), _WHITE),
        Shape("player_score_{}", _DIGIT, (92, 186, 92)),
        Shape("enemy_score_{}", _DIGIT, (250, 170, 120)),
    ],
    "freeway": [
        Shape("background", _SCREEN, (60, 60, 60)),
        Shape("player_walk player_idle frog_walk frog_idle", (8, 6), _YELLOW),
        Shape("player_hit frog_hit", (8, 6), (255, 190, 190)),
        Shape("bike", (10, 8), (80, 184, 57)),
        Shape("score_{}", _DIGIT, (228, 111, 111)),
        *(Shape(f"car_{name}", (10, 8), (230 - 20 * lane, 120, 50 + 20 * lane)) for lane, name in enumerate(_CARS)),
    ],
    "seaquest": [
        Shape("bg/1", _SCREEN, (0, 28, 136)),
        Shape("player_sub/1 player_sub/2 player_sub/3", (11, 16), _YELLOW),
        Shape("diver/1 diver/2", (11, 8), (90, 100, 240)),
        Shape("diver_indicator/1", (9, 6), (90, 100, 240)),
        Shape("shark/1 shark/2", (7, 8), (92, 186, 92)),
        Shape("enemy_sub/1 enemy_sub/2 enemy_sub/3", (11, 8), (180, 180, 180)),
        Shape("player_torp/1", (1, 8), _WHITE),
        Shape("enemy_torp/1", (1, 8), (250, 110, 110)),
        Shape("life_indicator/1", (7, 6), _YELLOW),
        Shape("digits/{}", _DIGIT, _YELLOW),
    ],
    "kangaroo": [
        Shape("background", _SCREEN, (50, 0, 90)),
        Shape("kangaroo kangaroo_climb kangaroo_jump kangaroo_walk kangaroo_jump_high", (24, 8), _YELLOW),
        Shape("kangaroo_ducking kangaroo_boxing kangaroo_dead", (24, 8), (250, 200, 120)),
        Shape("ape_standing ape_climb_left ape_climb_right ape_moving throwing_ape", (15, 6), (240, 130, 70)),
        Shape("child child_jump", (15, 8), (150, 200, 250)),
        Shape("strawberry tomato cherry pineapple coin coin2 coin3 coin4", (12, 8), (60, 200, 60)),
        Shape("diamond ruby emerald amethyst", (12, 8), (40, 170, 220)),
        Shape("bell ringing_bell", (11, 6), (170, 170, 170)),
        Shape("coconut falling_coconut", (3, 2), _WHITE),
        Shape("kangaroo_lives", (7, 4), (162, 98, 33)),  # ladders and platforms borrow this colour
        Shape("score_{} time_{}", (7, 3), _WHITE),
    ],
}


def plain_storage(game: str) -> Path:
    """Returns a folder in our own cache, laid out like JAXAtari's, that holds the game's shapes."""
    storage = user_cache_path("jaxcade") / NAME
    folder = storage / "sprites" / game
    if not folder.is_dir():
        folder.parent.mkdir(parents=True, exist_ok=True)
        draft = Path(tempfile.mkdtemp(dir=folder.parent))
        try:
            _draw(SHAPES[game], draft)
            os.rename(draft, folder)
        except OSError:
            shutil.rmtree(draft)
            if not folder.is_dir():  # else another process was quicker
                raise
    return storage


def _draw(shapes: list[Shape], folder: Path) -> None:
    for files, size, colour in shapes:
        for name in files.split():
            for digit in range(10) if "{}" in name else [None]:
                path = folder / f"{name.format(digit)}.npy"
                path.parent.mkdir(exist_ok=True)
                np.save(path, _mask(size, digit)[..., None] * np.array([*colour, 255], np.uint8))


def _mask(size: tuple[int, int], digit: int | None) -> np.ndarray:
    mask = np.full(size, digit is None)
    for segment in "" if digit is None else _SEGMENTS[digit]:
        mask[_STROKES[segment]] = True
    return mask
