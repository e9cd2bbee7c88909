"""From an emulator's picture, or a user's large image, to a small frame."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from jaxcade.envs.spec import ArraySpec, Observation

SCREENS = {
    "pooled": ArraySpec((84, 84)),  # the usual one: brightest of the last two pictures, averaged down
    "unpooled": ArraySpec((84, 84)),  # the last picture alone, which is all that Gymnasium's games show
    "legacy": ArraySpec((84, 84)),  # the playing field alone, by nearest neighbour
    "early": ArraySpec((86, 80), "float32"),  # the legacy library's first: halved, from 0 to 1
    "burst": ArraySpec((86, 80), "float32"),  # the early screen of each frame in a step, as one stack
    "ram": ArraySpec((128,)),  # no picture, but the console's memory
}
_LUMINANCE = np.array([0.2989, 0.587, 0.114], np.float32)


def screen_spec(screen: str, frame_skip: int = 4) -> ArraySpec:
    if screen not in SCREENS:
        raise ValueError(f"screen must be one of {', '.join(SCREENS)}, not {screen!r}")
    frame = SCREENS[screen]
    return ArraySpec((frame_skip, *frame.shape), frame.dtype) if screen == "burst" else frame


def crop_legacy(pictures: np.ndarray, shape: tuple[int, ...] = (84, 84)) -> np.ndarray:
    """Returns the `legacy` screen of (..., 210, 160) pictures."""
    rows, columns = (np.arange(size) * 160 // size for size in shape)
    return pictures.take(33 + rows, -2).take(columns, -1)


def crop_early(pictures: np.ndarray) -> np.ndarray:
    """Returns the `early` screen of (..., 210, 160) pictures."""
    return pictures[..., 25:197:2, ::2] / np.float32(255)


CROPS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "unpooled": lambda pictures: shrink(pictures, SCREENS["unpooled"].shape),
    "legacy": crop_legacy,
    "early": crop_early,
}
"""This maps each screen that is cut from one picture to the function that cuts it."""


def frames_of(pictures: np.ndarray, screen: str, shape: tuple[int, ...]) -> np.ndarray:
    """Returns a frame for each of a console's successive pictures but the first, which is only there to be pooled."""
    if screen == "pooled":
        return shrink(np.maximum(pictures[:-1], pictures[1:]), shape)
    if screen == "legacy":
        return crop_legacy(pictures[1:], shape)
    return pictures[1:] if screen == "ram" else CROPS.get(screen, crop_early)(pictures[1:])


def grey(pictures: np.ndarray) -> np.ndarray:
    """Converts (..., 3) colours to the emulator's own shades of grey. (..., 1) is grey already."""
    return pictures[..., 0] if pictures.shape[-1] == 1 else (pictures @ _LUMINANCE).round().astype(np.uint8)


def shrink(images: Any, shape: tuple[int, ...], keeps_traces: bool = False) -> Any:
    """Averages (..., H, W) images down by area, so that no small object falls between samples. It takes JAX's too.

    With `keeps_traces`, a byte that is not quite black stays so.
    """
    rows, columns = _overlaps(images.shape[-2], shape[0]), _overlaps(images.shape[-1], shape[1])
    floats = np.ascontiguousarray(images, np.float32) if isinstance(images, np.ndarray) else images.astype(np.float32)
    small = rows @ floats @ columns.T
    if images.dtype != np.uint8:
        return small
    return (small.round().clip(min=small > 0) if keeps_traces else small.round()).astype(np.uint8)


def picture_of(observations: Observation, env_id: str) -> np.ndarray:
    """Returns the first copy's image, as (H, W, 3) bytes for people."""
    parts = observations.values() if isinstance(observations, dict) else [observations]
    if not (images := [part[0] for part in parts if part.ndim > 2]):
        raise ValueError(f"{env_id} has neither an rgb_array render mode nor an image to show")
    image = np.atleast_3d(images[0]).astype(np.float32)
    if image.shape[-1] != 3:  # a shade for each channel
        image = (image * np.linspace(1, 0.3, image.shape[-1])).max(-1, keepdims=True).repeat(3, -1)
    return (255 * (image - image.min()) / (np.ptp(image) or 1)).astype(np.uint8)


@functools.cache
def _overlaps(old: int, new: int) -> np.ndarray:
    """Returns a (new, old) matrix with the share of each new pixel that each old pixel covers."""
    edges = np.linspace(0, old, new + 1)[:, None]
    covered = np.diff(np.clip(edges - np.arange(old), 0, 1), axis=0)
    return (covered * new / old).astype(np.float32)
