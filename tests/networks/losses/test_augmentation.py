import numpy as np
import pytest

from jaxcade.learners.dqn import q_step
from jaxcade.networks import CNN, CNNSettings
from jaxcade.networks.losses.augmentation import shift


def test_every_offset_has_its_turn_in_an_order_that_the_seed_decides():
    dot = np.zeros((1, 1, 5, 5), np.uint8)
    dot[0, 0, 2, 2] = 255

    def losses(seed):
        cnn = CNN(
            (None, 1, 5, 5), 1, settings=CNNSettings(network="linear", shift_pixels=1, learning_rate=1e-12), seed=seed
        )
        cnn.step = q_step
        cnn.set_parameters([np.arange(25.0)[:, None], np.zeros(1)])
        return [round((2 * cnn.train(dot, [0], [0], dot, [True])) ** 0.5) for _ in range(80)]

    assert set(losses(0)) == {6, 7, 8, 11, 12, 13, 16, 17, 18}
    assert losses(0) == losses(0) != losses(1)


def test_each_image_moves_by_its_own_offset_with_its_edges_repeated_and_vectors_stay():
    images = np.random.default_rng(0).integers(256, size=(2, 2, 7, 9, 3), dtype=np.uint8)
    moved = shift({"camera": images, "velocity": np.ones((2, 1, 3))}, np.array([[2, -1], [0, 2]]), reach=2)
    np.testing.assert_array_equal(moved["camera"][0], images[0][:, [0, 0, 0, 1, 2, 3, 4]][:, :, [*range(1, 9), 8]])
    np.testing.assert_array_equal(moved["camera"][1], images[1][:, :, [0, 0, *range(7)]])
    assert moved["velocity"].tolist() == [[[1, 1, 1]]] * 2


def test_the_mean_frame_moves_with_the_batch():
    background = np.random.default_rng(0).integers(256, size=(1, 1, 12, 12), dtype=np.uint8).repeat(3, 0)

    def loss(shift_pixels, state):
        settings = CNNSettings(network="grid", input_scaling="centred", initializer="glorot", shift_pixels=shift_pixels)
        cnn = CNN((None, 1, 12, 12), 2, settings=settings, seed=0)
        cnn.step = q_step
        cnn.calibrate(background[0])
        return cnn.train(state, [0] * 3, [1] * 3, state, [False] * 3)

    assert loss(2, background) == pytest.approx(loss(0, background))
    assert loss(2, background // 2) != pytest.approx(loss(0, background // 2))
