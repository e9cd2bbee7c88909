"""The two emulators behind one interface."""

import io
from collections.abc import Set
from pathlib import Path
from typing import ClassVar, Protocol

import numpy as np

from jaxcade.envs.names import import_extra

BUTTONS = "right", "left", "down", "up", "start", "select", "b", "a"
"""Both consoles have these. They are in the order of the NES controller's bits."""
MAX_ROM_BYTES = 16 << 20
_UNSET_FLAG = 24
"""cynes leaves this byte of its state to chance at power-on, and it can shift a whole game by a frame."""


class Emulator(Protocol):
    screen_shape: ClassVar[tuple[int, int]]

    def __init__(self, rom: Path) -> None: ...

    def __getitem__(self, address: int) -> int: ...

    def run(self, buttons: Set[str], frames: int) -> np.ndarray:
        """Holds just these buttons for some frames, and returns the last one as (H, W, 3)."""

    def save(self) -> bytes: ...

    def load(self, state: bytes) -> None: ...

    def close(self) -> None: ...


class GameBoy:
    screen_shape: ClassVar = 144, 160

    def __init__(self, rom: Path) -> None:
        pyboy = import_extra("pyboy", "gameboy")
        # From bytes, so that it never reads or writes a player's saved game beside the ROM.
        options = {"window": "null", "sound_emulated": False, "log_level": "ERROR"}
        self._machine = pyboy.PyBoy(io.BytesIO(rom.read_bytes()), **options)
        self._machine.set_emulation_speed(0)

    def __getitem__(self, address: int) -> int:
        return self._machine.memory[address]

    def run(self, buttons: Set[str], frames: int) -> np.ndarray:
        for name in BUTTONS:
            (self._machine.button_press if name in buttons else self._machine.button_release)(name)
        self._machine.tick(frames, True, False)
        return self._machine.screen.ndarray[..., :3].copy()

    def save(self) -> bytes:
        self._machine.save_state(file := io.BytesIO())
        return file.getvalue()

    def load(self, state: bytes) -> None:
        self._machine.load_state(io.BytesIO(state))

    def close(self) -> None:
        self._machine.stop(save=False)


class NES:
    screen_shape: ClassVar = 240, 256

    def __init__(self, rom: Path) -> None:
        cynes, data = import_extra("cynes", "nes"), rom.read_bytes()
        if data[:4] != b"NES\x1a" or len(data) < 16 or not data[4] or len(data) < 16 + (2 * data[4] + data[5]) * 8192:
            raise ValueError("it has no iNES header, or is shorter than that says")
        self._machine = cynes.NES(str(rom))
        state = self._machine.save()
        state[_UNSET_FLAG] = 0
        self._machine.load(state)

    def __getitem__(self, address: int) -> int:
        return self._machine[address]

    def run(self, buttons: Set[str], frames: int) -> np.ndarray:
        self._machine.controller = sum(1 << BUTTONS.index(name) for name in buttons)
        return self._machine.step(frames).copy()

    def save(self) -> bytes:
        return self._machine.save().tobytes()

    def load(self, state: bytes) -> None:
        if len(state) != len(self.save()):  # the emulator would read past its end
            raise ValueError("it has another size than this ROM's states")
        self._machine.load(np.frombuffer(bytearray(state), np.uint8))

    def close(self) -> None:
        pass


EMULATORS: dict[str, type[Emulator]] = {"gameboy": GameBoy, "nes": NES}
