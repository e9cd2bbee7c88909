"""Estimates the picture that an emulator skipped.

Training pools the last two pictures of a step, which draws a moving object longer. Gymnasium's Atari shows only the
last, and agents notice: on it alone, a good Pong agent can lose 0 to 21.
"""

import numpy as np
from scipy import ndimage

_TOP_SPEED = 6
"""In pixels a frame. An object from further away is taken for another one."""


def pooled_by_estimate(earlier: np.ndarray, picture: np.ndarray, frames: int) -> np.ndarray:
    """The brighter of a grey `picture` and the one before it, if objects moved evenly in the `frames` since `earlier`.

    An object is a patch of one shade, and it came from the nearest earlier patch of that shade.
    """
    pooled, last = picture.copy(), np.array(picture.shape) - 1
    for shade in np.unique(picture[picture > earlier]):
        (_, origins), (pixels, centres) = _patches(earlier == shade), _patches(picture == shade)
        if not len(origins):
            continue
        ways_back = origins - centres[:, None]
        nearest = ways_back[np.arange(len(centres)), np.abs(ways_back).sum(2).argmin(1)] / frames
        shifts = np.rint(nearest).astype(int) * (np.abs(nearest).max(1, keepdims=True) <= _TOP_SPEED)
        rows, columns = (pixels[:, :2] + shifts[pixels[:, 2]]).clip(0, last).T
        pooled[rows, columns] = np.maximum(pooled[rows, columns], shade)
    return pooled


def _patches(mask: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The (row, column, patch) of each marked pixel, and the centre of each connected patch."""
    labels, _ = ndimage.label(mask)
    rows, columns = np.divmod(np.flatnonzero(mask), mask.shape[1])
    centres = [[(side.start + side.stop) / 2 for side in bounds] for bounds in ndimage.find_objects(labels)]
    return np.stack([rows, columns, labels[rows, columns] - 1], 1), np.array(centres)
