"""What an array's axes mean: which are a picture's height and width, or that it is no picture.

A layout has a letter for each axis: `h`, `w`, and `c` for channels or a stack, as in `chw`. Or it is `vector`.
"""

import numpy as np
from gymnasium import spaces

VECTOR = "vector"
VERSION_1 = "version-1"
"""In place of all layouts: the rules of files that record none."""
_MOST_ELONGATED_BYTES, _MOST_ELONGATED_FLOATS = 8, 4
_SMALLEST_BOARD, _SMALLEST_FRAME = 5, 32


def guess(space: spaces.Box) -> str:
    """From the shape, the type and the bounds, which are all that every kind of environment tells."""
    shape = space.shape
    if len(shape) < 3:
        return "hw" if len(shape) == 2 and _is_grey_picture(space) else VECTOR
    if len(shape) == 4 and min(shape[:2]) >= _SMALLEST_FRAME > max(shape[2:]):
        return "hwcc"
    first, middle, last = shape[-3:]
    has_channels_first = first != middle == last or (first < last and 1.5 * first <= middle)
    short, long = sorted((middle, last) if has_channels_first else (first, middle))
    if short == 1 or long > _MOST_ELONGATED_BYTES * short:
        return VECTOR
    return "c" * (len(shape) - 3) + ("chw" if has_channels_first else "hwc")


def _is_grey_picture(space: spaces.Box) -> bool:
    """As opposed to a table or a stack of vectors, whose columns have meanings of their own."""
    (short, long), (low, high) = sorted(space.shape), (np.unique(space.low), np.unique(space.high))
    if len(low) > 1 or len(high) > 1:
        return False
    if space.dtype.kind != "f":  # type: ignore[union-attr]
        return short >= _SMALLEST_BOARD and long <= _MOST_ELONGATED_BYTES * short
    if not space.is_bounded():
        return short == long >= _SMALLEST_FRAME
    has_shades = low[0] == 0 and high[0] in (1, 255)
    return short >= (_SMALLEST_BOARD if has_shades else _SMALLEST_FRAME) and long <= _MOST_ELONGATED_FLOATS * short


def guess_as_version_1(shape: tuple[int, ...], is_jax: bool) -> str:
    if len(shape) < 2 or (is_jax and len(shape) > 3):
        return VECTOR
    if len(shape) == 3 and not is_jax:
        first, middle, last = shape
        if last > 4 and (first <= 4 or first != middle == last):
            return "chw"
    return "hw" if len(shape) == 2 else "c" * (len(shape) - 3) + "hwc"


def fits(layout: str, shape: tuple[int, ...]) -> bool:
    return layout == VECTOR or (len(layout) == len(shape) and layout.replace("c", "") in ("hw", "wh"))


def parse(text: str, shapes: dict[str, tuple[int, ...]]) -> dict[str, str]:
    """`chw` for every array that it fits, or `camera=chw,board=vector`. Gives the layout of those that it names."""
    layouts: dict[str, str] = {}
    for entry in text.split(","):
        name, is_named, layout = (word.strip() for word in entry.rpartition("="))
        layout = layout.lower()
        if not fits(layout, (1,) * len(layout)):
            raise ValueError(f"a layout is `vector`, or h, w and a c for each other axis, as in chw; not {layout!r}")
        fitting = [each for each, shape in shapes.items() if (each == name or not is_named) and fits(layout, shape)]
        if not fitting:
            arrays = ", ".join(f"{each} {shape}".strip() for each, shape in shapes.items()) or "none"
            raise ValueError(f"the layout {entry.strip()} fits no array of the observation, which has {arrays}")
        layouts |= dict.fromkeys(fitting, layout)
    return layouts
