import numpy as np
import pytest

from jaxcade.networks import CNN, CNNSettings
from jaxcade.networks.algorithms.augmentation import nth_offset, shift


@pytest.mark.parametrize("reach", [1, 3, 4])
def test_every_offset_has_its_turn(reach):
    span = range(-reach, reach + 1)
    assert {nth_offset(n, reach) for n in range(len(span) ** 2)} == {(y, x) for y in span for x in span}


def test_images_move_and_vectors_stay():
    image = np.zeros((1, 1, 7, 9, 3), np.uint8)
    image[0, 0, 3, 4, 1] = 5
    moved = shift({"camera": image, "velocity": np.ones((1, 1, 3))}, (2, -1), reach=2, batch_axes=2)
    assert np.argwhere(moved["camera"]).tolist() == [[0, 0, 5, 3, 1]]
    assert moved["velocity"].tolist() == [[[1, 1, 1]]]


def test_the_mean_frame_moves_with_the_batch():
    background = np.random.default_rng(0).integers(256, size=(1, 1, 12, 12), dtype=np.uint8)

    def loss(shift_pixels, state):
        settings = CNNSettings(network="grid", input_scaling="centred", initializer="glorot", shift_pixels=shift_pixels)
        cnn = CNN((None, 1, 12, 12), 2, settings=settings, seed=0)
        cnn.calibrate(background[0])
        return cnn.train(state, [0], [1], state, [False])

    assert loss(2, background) == pytest.approx(loss(0, background))
    assert loss(2, background // 2) != pytest.approx(loss(0, background // 2))
