import numpy as np
import pytest

from networks import CNN, CNNSettings
from networks.algorithms.augmentation import is_turn, nth_offset, shift


@pytest.mark.parametrize("reach", [1, 3, 4])
def test_every_offset_has_its_turn(reach):
    span = range(-reach, reach + 1)
    assert {nth_offset(n, reach) for n in range(len(span) ** 2)} == {(y, x) for y in span for x in span}


@pytest.mark.parametrize("share", [0, 0.3, 0.8, 1])
def test_a_share_of_the_counts_has_a_turn_in_every_short_stretch(share):
    turns = is_turn(np.arange(2**31 - 2_001, 2**31 - 1, dtype=np.int32), share).reshape(-1, 20)
    assert turns.mean() == pytest.approx(share, abs=0.012)
    assert turns.mean(1) == pytest.approx(share, abs=0.11)


def test_targets_come_from_images_as_they_are():
    blank, scene = np.zeros((1, 1, 12, 12), np.uint8), np.random.default_rng(0).integers(256, size=(1, 1, 12, 12))

    def loss(shift_pixels):
        settings = CNNSettings(network="grid", initializer="glorot", shift_pixels=shift_pixels)
        return CNN((None, 1, 12, 12), 2, settings=settings, seed=0).train(blank, [0], [1], scene, [False])

    assert loss(2) == pytest.approx(loss(0))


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
