"""Tiny ROMs of our own for the Game Boy and the NES, and just enough of an assembler to write them.

In the game, a block stands on the left or the right. A press toward it scores, and the third miss ends the game.
"""

GAME = """
console = "{console}"
actions = ["noop", "left", "right"]
frame_skip = 3
hold_frames = 1
noop_max = 7
max_steps = 20
opening = [["noop", {boot}]]
rewards = [{{ rise = "hits" }}]
endings = [{{ number = "misses", above = 2 }}]

[numbers]
hits = {ram}
misses = {misses}
"""


def assembled(origin, *program):
    """Text is bytes in hex, and `name:` a label. `~name` is the distance to one, and `@name` its address."""
    words, labels, place = " ".join(program).split(), {}, origin
    for word in words:
        labels[word] = place
        place += 0 if word.endswith(":") else 2 if word[0] == "@" else 1 if word[0] == "~" else len(word) // 2
    code = b""
    for word in (each for each in words if not each.endswith(":")):
        target = labels.get(f"{word[1:]}:", 0)
        near, far = bytes([(target - origin - len(code) - 1) % 256]), target.to_bytes(2, "little")
        code += near if word[0] == "~" else far if word[0] == "@" else bytes.fromhex(word)
    return code, labels


def _gameboy(each_frame):
    """Each frame starts with the pad in register B: right 1, left 2, up 4 and down 8."""
    block = [f"21{(0x98C8 + 32 * row).to_bytes(2, 'little').hex()} 22 22 22 22" for row in range(6)]
    code, _ = assembled(
        0x150,
        "F3 off: F044 FE90 20 ~off AF E040",  # wait for the blank, and turn the screen off
        "210080 clear: AF 22 7C FEA0 20 ~clear 2100C0 ram: AF 22 7C FEE0 20 ~ram",
        "211080 0610 3EFF tile: 22 05 20 ~tile 3E01",  # tile 1 is solid
        *block,
        "3EE4 E047 3E91 E040",
        "frame: F044 FE90 28 ~frame wait: F044 FE90 20 ~wait",
        "3E20 E000 F000 F000 2F E60F 47",
        each_frame,
        "C3 @frame",
    )
    rom = bytearray(0x8000)
    rom[0x100:0x104], rom[0x150 : 0x150 + len(code)] = bytes.fromhex("00C35001"), code
    rom[0x14D] = -25 % 256  # the checksum of a blank header
    return rom


def _nes(each_frame):
    """Each frame starts with the pad at address 0x10, in the order of `BUTTONS`."""
    block = [
        f"A9{0x21 + row // 8:02X} 8D0620 A9{14 + 32 * (row % 8):02X} 8D0620 A901 " + "8D0720 " * 4 for row in range(10)
    ]
    code, labels = assembled(
        0xC000,
        "78 D8 A2FF 9A one: 2C0220 10 ~one two: 2C0220 10 ~two",
        "A900 AA ram: 9500 9D0007 E8 D0 ~ram",
        "A920 8D0620 A900 8D0620 A008 clear: 8D0720 E8 D0 ~clear 88 D0 ~clear",
        "A93F 8D0620 A900 8D0620 A90F 8D0720 A930 8D0720",  # black, and white
        *block,
        "A980 8D0020 A90A 8D0120 idle: 4C @idle",
        "frame: A901 8D1640 A900 8D1640 A208 pad: AD1640 4A 2610 CA D0 ~pad",
        each_frame,
        "40",
    )
    vectors = b"".join(each.to_bytes(2, "little") for each in (labels["frame:"], 0xC000, 0xC000))
    tiles = bytes(16) + b"\xff" * 8
    return b"NES\x1a\1\1".ljust(16, b"\0") + code.ljust(0x4000 - 6, b"\0") + vectors + tiles.ljust(0x2000, b"\0")


def chase(folder, console):
    """Writes the game and its description, and returns its id. The first bytes of RAM: hits, misses, side, noise."""
    if console == "gameboy":
        rom = _gameboy(
            "2103C0 7E 87 87 86 3C 77"  # noise = 5 * noise + 1
            " 78 E603 28 ~show 3D 2102C0 BE 2100C0 28 ~count 23 count: 34"
            " FA03C0 07 E601 EA02C0"
            " show: FA02C0 B7 3ED0 28 ~scroll 3E30 scroll: E043"
        )
    else:
        rom = _nes(
            "A503 0A 0A 38 6503 8503"
            " A510 2903 F0 ~show 4A 4502 AA F600"
            " A503 0A A900 2A 8502"
            " show: A9B0 A602 F0 ~scroll A950 scroll: 8D0520 A900 8D0520"
        )
    ram, boot = (0xC000, 100) if console == "gameboy" else (0, 10)
    (folder / "chase.toml").write_text(GAME.format(console=console, boot=boot, ram=ram, misses=ram + 1))
    (folder / "chase.rom").write_bytes(rom)
    return f"{console}:{folder / 'chase.rom'}"


def writer(path, console, **writes):
    """Writes a ROM that sets some addresses while a direction is held: `right={address: value}`."""
    bits, program = {"right": 1, "left": 2, "up": 4 if console == "gameboy" else 8}, []
    for name, values in writes.items():
        places = [(value, address.to_bytes(2, "little").hex()) for address, value in values.items()]
        if console == "gameboy":
            program += [f"78 E6{bits[name]:02X} 28 ~{name}", *(f"3E{v:02X} EA{at}" for v, at in places), f"{name}:"]
        else:
            program += [f"A510 29{bits[name]:02X} F0 ~{name}", *(f"A9{v:02X} 8D{at}" for v, at in places), f"{name}:"]
    path.write_bytes((_gameboy if console == "gameboy" else _nes)(" ".join(program)))
    return path
