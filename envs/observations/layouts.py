"""What an array's axes mean: which are a picture's height and width, or that it is no picture.

A layout has a letter for each axis: `h`, `w`, and `c` for channels or a stack, as in `chw`. Or it is `vector`.
"""

import numpy as np
from gymnasium import spaces

VECTOR = "vector"
VERSION_1 = "version-1"
"""This value stands in place of all layouts, and selects the rules of files that record none."""
_SMALLEST_BOARD, _SMALLEST_FRAME, _MOST_COLOURS = 5, 32, 4


def guess(space: spaces.Box) -> str:
    """Guesses an array's layout from its shape, type and bounds, which are all that every kind of environment tells."""
    shape = space.shape
    if len(shape) < 2:
        return VECTOR
    if len(shape) == 2:
        has_own_columns = np.ptp(space.low.astype(float).clip(-1e300)) or np.ptp(
            space.high.astype(float).clip(max=1e300)
        )
        layout = VECTOR if has_own_columns or min(shape) < _SMALLEST_BOARD else "hw"
    elif len(shape) == 4 and min(shape[:2]) >= _SMALLEST_FRAME > max(shape[2:]):
        layout = "hwcc"
    else:
        first, middle, last = shape[-3:]
        is_shortest = first < last and 1.5 * first <= middle
        may_be_planes = first <= _MOST_COLOURS or min(middle, last) >= _SMALLEST_FRAME
        layout = "c" * (len(shape) - 3) + (
            "chw" if first != middle == last or (is_shortest and may_be_planes) else "hwc"
        )
    return layout if layout != VECTOR and _is_picture(space, layout) else VECTOR


def _is_picture(space: spaces.Box, layout: str) -> bool:
    """Returns whether an array is a picture.

    A table or a stack of vectors is not, and neither a convolution nor shrinking would suit it.
    """
    short, long = sorted(space.shape[layout.index(side)] for side in "hw")
    is_float, has_last_channels = space.dtype.kind == "f", layout.endswith("c")  # type: ignore[union-attr]
    has_shades = space.dtype in (np.uint8, bool) or (space.low.min() == 0 and space.high.max() in (1, 255))
    if has_shades:
        most_elongated = 4 if is_float else 8
    elif short >= _SMALLEST_FRAME:  # a depth map, or a frame that has been normalised
        most_elongated = 2 if space.is_bounded() or has_last_channels else 1
    else:
        is_board = not is_float or has_last_channels or ("c" in layout and space.is_bounded())
        most_elongated = 8 * is_board
    return short > 1 and long <= most_elongated * short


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
    """Parses a user's text, and returns the layout of each array that it names.

    The text is like `chw`, for every array that this fits, or like `camera=chw,board=vector`.
    """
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
