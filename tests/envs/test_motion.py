import numpy as np
import pytest

from jaxcade.envs.motion import pooled_by_estimate


def scene(frame, speed=(2, -1)):
    """A wall that stands still, and two balls of its shade that fly opposite ways."""
    picture = np.full((210, 160), 80, np.uint8)
    picture[:10] = 200
    for start, sign in (60, 1), (120, -1):
        row, column = start + sign * frame * np.array(speed)
        picture[row : row + 4, column : column + 2] = 200
    return picture


@pytest.mark.parametrize("frames", [1, 4])
def test_even_motion_is_pooled_as_the_emulator_would(frames):
    expected = np.maximum(scene(frames - 1), scene(frames))
    np.testing.assert_array_equal(pooled_by_estimate(scene(0), scene(frames), frames), expected)


@pytest.mark.parametrize("earlier", [np.zeros((210, 160), np.uint8), scene(0), scene(4, speed=(0, 8))])
def test_what_is_new_or_still_or_has_jumped_leaves_no_trail(earlier):
    np.testing.assert_array_equal(pooled_by_estimate(earlier, scene(0), 4), scene(0))
