"""One game on a console, as a Gymnasium environment whose games can be saved."""

import copy
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import xxhash
from gymnasium import spaces
from PIL import Image

from jaxcade.envs.consoles.description import Description, find
from jaxcade.envs.consoles.emulators import BUTTONS, EMULATORS, MAX_ROM_BYTES
from jaxcade.envs.consoles.rules import Reward
from jaxcade.envs.gym.saveable import Saveable


class Console(Saveable):
    """This environment plays a ROM by a description, and shows its screen in grey.

    Args:
        game: A description's file, or the name of one of ours. By default it is the ROM's path, ending in `.toml`.
        state: A saved state of the emulator to start from, in place of the description's start.
        rewards: Rewards of your own, which are added to the description's.
        console: `gameboy` or `nes`, if the description must be for that one.
    """

    metadata = {"render_modes": ["rgb_array"]}  # noqa: RUF012
    render_mode = "rgb_array"

    def __init__(
        self,
        rom: str | os.PathLike,
        game: str | os.PathLike | None = None,
        state: str | os.PathLike | None = None,
        rewards: Sequence[Reward] = (),
        console: str | None = None,
    ) -> None:
        rom = Path(rom).expanduser()
        contents = _read(rom)
        self._rules = rules = Description.read(file := find(rom, str(game or "")))
        if console not in (None, rules.console):
            raise ValueError(f"{file} describes a game for {rules.console}:, and not for {console}:")
        saved = _read(Path(start).expanduser()) if (start := state or rules.state) else b""
        self._digest = xxhash.xxh3_64_hexdigest(contents + saved + rules.outline.encode())
        self._rewards, self.time_limit = (*rules.rewards, *rewards), rules.max_steps
        self.action_names = ["+".join(b.upper() for b in BUTTONS if b in held) or "NOOP" for held in rules.actions]
        self.action_space = spaces.Discrete(len(rules.actions))
        self.observation_space = spaces.Box(0, 255, EMULATORS[rules.console].screen_shape, np.uint8)
        source = rom
        try:
            self.emulator = EMULATORS[rules.console](rom)
            if start:
                source = Path(start)
                self.emulator.load(saved)
        except ImportError:
            raise
        except Exception as error:  # the emulators have kinds of their own
            raise ValueError(f"the {rules.console} emulator cannot read {source}: {error}") from error
        for held, frames in () if state else rules.opening:
            self.emulator.run(held, frames)
        self._start = self.emulator.save()

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[np.ndarray, dict]:
        super().reset(seed=seed)
        self.emulator.load(self._start)
        self._screen = self.emulator.run(frozenset(), 1 + int(self.np_random.integers(self._rules.noop_max + 1)))
        self._steps, self._remembered = 0, [reward.start(self.emulator) for reward in self._rewards]
        return self._seen(), self._numbers()

    def step(self, action: int) -> tuple[np.ndarray, float, bool, bool, dict[str, int]]:
        rules, total = self._rules, 0.0
        self._screen = self.emulator.run(rules.actions[action], rules.hold_frames)
        if rest := rules.frame_skip - rules.hold_frames:
            self._screen = self.emulator.run(frozenset(), rest)
        for index, reward in enumerate(self._rewards):
            paid, self._remembered[index] = reward.step(self.emulator, self._remembered[index])
            total += paid
        self._steps += 1
        is_over = any(ending(self.emulator) for ending in rules.endings)
        return self._seen(), total, is_over, self._steps >= rules.max_steps, self._numbers()

    def render(self) -> Any:
        return self._screen

    def close(self) -> None:
        self.emulator.close()

    def get_state(self) -> dict[str, Any]:
        own = {"steps": self._steps, "remembered": copy.deepcopy(self._remembered), "screen": self._screen}
        return own | {
            "game": self._digest,
            "emulator": self.emulator.save(),
            "seeds": self.np_random.bit_generator.state,
        }

    def set_state(self, state: dict[str, Any]) -> None:
        if state["game"] != self._digest or len(state["remembered"]) != len(self._rewards):
            raise ValueError("the ROM, its start or its description has changed since this state was saved")
        self.emulator.load(state["emulator"])
        self._steps, self._remembered = state["steps"], copy.deepcopy(state["remembered"])
        self._screen, self.np_random.bit_generator.state = state["screen"], state["seeds"]

    def _seen(self) -> np.ndarray:
        return np.array(Image.fromarray(self._screen).convert("L"))

    def _numbers(self) -> dict[str, int]:
        return {name: number(self.emulator) for name, number in self._rules.numbers.items()}


def _read(file: Path) -> bytes:
    if file.stat().st_size > MAX_ROM_BYTES:
        raise ValueError(f"{file} is over the limit of 16 MiB")
    return file.read_bytes()
