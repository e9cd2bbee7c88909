"""What a sign shows, as rows of cells from the top: 1 is white, 0 black, * either, and . the board itself."""

import re

from jaxcade.envs.names import closest

MAX_CELLS = 400
_ARROW = ["...1...", "..111..", ".1.1.1.", "1..1..1", "...1...", "...1...", "...1..."]
_DRAWN = {
    "default": ".",
    "transparent": ".",
    "u-turn-arrow": "..1111./.1....1/.1....1/.1....1/111...1/.1....1/......1",
    "letter-a": ".111./1...1/1...1/11111/1...1/1...1/1...1",
    "letter-b": "1111./1...1/1...1/1111./1...1/1...1/1111.",
    "letter-c": ".1111/1..../1..../1..../1..../1..../.1111",
    "square": "1",
    "triangle": "...1.../..111../.11111./1111111",
    "circle": "..111../.11111./1111111/1111111/1111111/.11111./..111..",
    "star": "...1.../...1.../1111111/.11111./..111../.11.11./1.....1",
    "tick": "......1/.....1./1...1../.1.1.../..1....",
    "cross": "1...1/.1.1./..1../.1.1./1...1",
    "up-arrow": "/".join(_ARROW),
    "down-arrow": "/".join(_ARROW[::-1]),
    "left-arrow": "/".join(map("".join, zip(*_ARROW, strict=True))),
    "right-arrow": "/".join(map("".join, zip(*_ARROW[::-1], strict=True))),
}


def cells_of(symbol: str) -> list[str]:
    """Returns a symbol's rows of cells, from a name, a code such as 01/10, or a size such as 5x3 for a random one."""
    if size := re.fullmatch(r"([1-9]\d{0,2})[xX]([1-9]\d{0,2})", symbol):
        rows = ["*" * int(size[1])] * int(size[2])
    else:
        rows = (symbol if re.fullmatch(r"[01*/]+", symbol) else _DRAWN[closest(symbol, _DRAWN, "symbol")]).split("/")
    if len(set(map(len, rows))) > 1 or not 0 < len(rows) * len(rows[0]) <= MAX_CELLS:
        raise ValueError(f"the symbol {symbol[:40]!r} must have rows of one length, and at most {MAX_CELLS} cells")
    return rows
