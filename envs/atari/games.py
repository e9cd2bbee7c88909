"""Finds an Atari game by any of the names that people use for it."""

import difflib
import os
import re
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from ale_py import ALEInterface, LoggerMode, roms

from jaxcade.envs.names import squash
from jaxcade.envs.spec import AtariProtocol

ALEInterface.setLoggerMode(LoggerMode.Error)

_NO_SINGLE_PLAYER = {"combat", "joust", "maze_craze", "warlords"}
_GYMNASIUM_ID = re.compile(r"(?:ALE/)?(\w+?)(-ram)?(?:NoFrameskip|Deterministic)?-v([045])", re.IGNORECASE)
_MAX_ROM_BYTES = 1 << 20
_RAM = "ale-ram:"


class Game(NamedTuple):
    id: str
    rom: Path
    sticky: float | None = None
    """This is the sticky-action probability that the name implies, if it is a Gymnasium id."""

    @property
    def shows_ram(self) -> bool:
        return self.id.startswith(_RAM)

    def seen_through(self, screen: str) -> "Game":
        """Returns the game with the id that gives this screen again."""
        return self._replace(id=_RAM + self.id.partition(":")[2]) if screen == "ram" else self

    def protocol(self, base: AtariProtocol, sticky: float | None = None) -> AtariProtocol:
        """Returns `base` with the settings that the game's name implies. A `sticky` that is given comes first."""
        base = replace(base, screen="ram") if self.shows_ram else base
        sticky = self.sticky if sticky is None else sticky
        return base if sticky is None else replace(base, sticky=sticky)


def game_names() -> list[str]:
    return sorted(set(roms.get_all_rom_ids()) - _NO_SINGLE_PLAYER)


def find_game(name: str) -> Game:
    """Finds a game by `pong`, `ale:pong`, `SpaceInvaders`, `ALE/Pong-v5`, `PongNoFrameskip-v4` or a ROM's path.

    `ale-ram:pong` and `ALE/Pong-ram-v5` show the console's memory.
    """
    if name.startswith(_RAM):
        return find_game(name.removeprefix(_RAM)).seen_through("ram")
    name = name.removeprefix("ale:").removeprefix("gym:")
    if match := _GYMNASIUM_ID.fullmatch(name):
        game = _by_name(match[1], asked=name)._replace(sticky=0.0 if match[3] == "4" else 0.25)
        return game.seen_through("ram") if match[2] else game
    if Path(name).suffix or os.sep in name:
        return _by_path(Path(os.path.expanduser(name)))
    return _by_name(name, asked=name)


def _by_name(name: str, asked: str) -> Game:
    game = next((game for game in roms.get_all_rom_ids() if squash(game) == squash(name)), None)
    if game in _NO_SINGLE_PLAYER:
        raise ValueError(f"{game} has no single-player game; `jaxcade envs` lists those that do")
    if game is None:
        raise ValueError(f"unknown game {asked!r}. {_advice(name, asked)}")
    return Game(f"ale:{game}", Path(str(roms.get_rom_path(game))))


def _by_path(path: Path) -> Game:
    if not path.is_file():
        raise FileNotFoundError(f"there is no ROM file {path}. {_advice(path.stem, str(path))}")
    # The emulator ends the whole process on a ROM that it does not know, so ask first.
    game = ALEInterface.isSupportedROM(path) if 0 < path.stat().st_size <= _MAX_ROM_BYTES else None
    if game is None or game in _NO_SINGLE_PLAYER:
        raise ValueError(f"{path} is not a ROM that the emulator supports; `jaxcade envs` lists the games")
    return Game(f"ale:{game}", path)


def _advice(name: str, asked: str) -> str:
    import gymnasium

    if registered := [known for known in gymnasium.registry if squash(asked) in _spellings(known)]:
        return f"Did you mean gym:{registered[-1]}?"
    nearest = difflib.get_close_matches(name.lower(), game_names(), n=1)
    return f"Did you mean {nearest[0]}?" if nearest else "`jaxcade envs` lists the games."


def _spellings(gymnasium_id: str) -> tuple[str, str]:
    return squash(gymnasium_id), squash(gymnasium_id.rpartition("-v")[0])
