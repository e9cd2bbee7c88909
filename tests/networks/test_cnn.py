import numpy as np
import pytest

from jaxcade.learners.dqn import q_step
from jaxcade.networks import CNN, CNNSettings
from tests.toys import TinyBody

SHAPE = (None, 4, 84, 84)
RNG = np.random.default_rng(0)
STATES, NEXT_STATES = RNG.integers(256, size=(2, 5, 4, 84, 84), dtype=np.uint8)
ACTIONS, REWARDS, TERMINAL = (
    np.array([0, 1, 2, 3, 0]),
    np.array([1.0, 0, -1, 0, 2]),
    np.array([0, 0, 1, 0, 1]),
)
BATCH = STATES, ACTIONS, REWARDS, NEXT_STATES, TERMINAL


def errors(cnn, future):
    return cnn.get_output(STATES)[np.arange(5), ACTIONS] - REWARDS - cnn.discount * future * (1 - TERMINAL)


def test_the_late_network_has_the_legacy_shapes_and_first_values():
    cnn = CNN(SHAPE, 4)
    parameters = cnn.get_parameters()
    assert [array.shape for array in parameters[::2]] == [
        (16, 4, 8, 8),
        (32, 16, 4, 4),
        (2592, 256),
        (256, 4),
    ]
    assert sum(array.size for array in parameters) == 677_172
    assert parameters[4].std() == pytest.approx(0.01, rel=0.02)
    assert all((bias == np.float32(0.1)).all() for bias in parameters[1::2])
    output = cnn.get_output(STATES)
    assert output.shape == (5, 4) and output.flags.writeable
    np.testing.assert_allclose(cnn.get_output(STATES.astype(float)), output, rtol=1e-5)


@pytest.mark.parametrize("discount", [0.95, 0.5])
def test_the_late_loss_is_half_the_squared_td_error(discount):
    cnn = CNN(SHAPE, 4)
    assert cnn.discount == 0.95
    cnn.discount = discount
    expected = np.mean(errors(cnn, cnn.get_output(NEXT_STATES).max(1)) ** 2) / 2
    assert cnn.train(*BATCH) == pytest.approx(expected, rel=1e-4)
    assert cnn.train(*BATCH) < expected


def test_the_target_stays_until_its_period_is_over():
    cnn = CNN(SHAPE, 4, target_period=3)
    for update in range(6):
        if update % 3 == 0:
            future = cnn.get_output(NEXT_STATES).max(1)
        expected = np.mean(errors(cnn, future) ** 2) / 2
        assert cnn.train(*BATCH) == pytest.approx(expected, rel=1e-4)
    assert cnn.target_copies == 2


def test_double_q_and_the_action_gap_enter_the_target():
    settings = CNNSettings(double_q=True, action_gap=0.5, initializer="glorot")
    cnn = CNN(SHAPE, 4, settings=settings, target_period=100)
    target = cnn.get_output(NEXT_STATES)
    cnn.set_parameters([-array for array in cnn.get_parameters()])
    chosen, values = cnn.get_output(NEXT_STATES).argmax(1), cnn.get_output(STATES)
    assert (chosen != target.argmax(1)).any()
    regret = values.max(1) - values[np.arange(5), ACTIONS]
    expected = np.mean((errors(cnn, target[np.arange(5), chosen]) + 0.5 * regret) ** 2) / 2
    with pytest.raises(ValueError, match="need a DQNLearner"):
        cnn.train(*BATCH)
    cnn.step = q_step
    assert cnn.train(*BATCH) == pytest.approx(expected, rel=1e-4)


def test_acting_follows_the_average_of_the_weights():
    plain, averaged = (CNN(SHAPE, 4, settings=CNNSettings(weight_averaging=share), seed=0) for share in (0, 0.75))
    before = plain.get_parameters()[-1]
    plain.train(*BATCH)
    averaged.train(*BATCH)
    np.testing.assert_allclose(averaged.get_parameters()[-1], 0.75 * before + 0.25 * plain.get_parameters()[-1], 1e-5)


def test_clip_caps_the_gradient():
    def movement(clip):
        cnn = CNN(SHAPE, 4, clip, seed=0)
        cnn.train(*BATCH)
        return np.abs(cnn.get_parameters()[-1] - 0.1).max()

    assert movement(1e-5) < movement(None) / 100


def test_the_early_network_regresses_on_masked_values():
    cnn, states = CNN((None, 4, 86, 80), 3, 0.1), RNG.random((2, 4, 86, 80))
    assert [array.shape for array in cnn.get_parameters()[1:5:2]] == [(16, 20, 19), (32, 9, 8)]
    before, truth, mask = cnn.get_output(states), np.zeros((2, 3)), np.eye(2, 3)
    loss, values = cnn.train(states, truth, mask)
    np.testing.assert_allclose(values, before, atol=1e-6)
    assert loss == pytest.approx((before[0, 0] ** 2 + before[1, 1] ** 2) / 6, rel=1e-4)
    assert not np.allclose(cnn.get_output(states), before)
    assert CNN((None, 4, 86, 80), 3, early=False).settings.input_scaling == "255"


def test_a_copy_keeps_its_settings_and_goes_its_own_way():
    cnn = CNN((None, 2, 14, 14), 4, stride=None, untie_biases=True)
    twin, before, small = cnn.copy(), cnn.get_parameters(), STATES[:, :2, :14, :14]
    cnn.train(small, ACTIONS, REWARDS, small, TERMINAL)
    assert before[1].shape == (16, 7, 7)
    np.testing.assert_equal(twin.get_parameters(), before)
    assert not np.allclose(twin.get_output(small), cnn.get_output(small))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("network", "frame"),
    [
        ("nature", (84, 84)),
        ("fast", (50, 61, 3)),
        ("impala", (20, 20)),
        ("grid", (12, 9, 5)),
        ("mlp", (6,)),
        (TinyBody(), (3, 3)),
    ],
)
def test_every_network_fits_a_batch_and_survives_a_file(network, frame, tmp_path):
    settings = CNNSettings(
        network=network,
        hidden_units=32,
        dueling=True,
        layer_norm=True,
        input_scaling="centred",
        initializer="lecun",
        optimizer="adam",
        learning_rate=3e-3,
    )
    cnn, states = CNN((None, 2, *frame), 4, settings=settings), RNG.integers(256, size=(5, 2, *frame))
    cnn.calibrate(states[:, 0])
    history = [cnn.train(states, ACTIONS, REWARDS, states, np.ones(5)) for _ in range(60)]
    assert history[-1] < history[0] / 5
    cnn.save(tmp_path / "weights")
    loaded = CNN.from_file(tmp_path / "weights", settings=CNNSettings(network=network))
    np.testing.assert_array_equal(loaded.get_output(states), cnn.get_output(states))


def test_wrong_input_is_named():
    cnn = CNN(SHAPE, 4)
    with pytest.raises(ValueError, match=r"\(None, 4, 84, 84\), not \(4, 84, 84\)"):
        cnn.get_output(STATES[0])
    with pytest.raises(ValueError, match="indices below 4"):
        cnn.train(STATES, ACTIONS + 1, *BATCH[2:])
    with pytest.raises(ValueError, match="too small"):
        CNN((None, 4, 10, 10), 4)


def test_train_takes_its_arguments_by_name():
    cnn = CNN(SHAPE, 4)
    named = cnn.copy().train(STATES, ACTIONS, terminal=TERMINAL, rewards=REWARDS, state_tp1s=NEXT_STATES)
    assert named == cnn.train(*BATCH)
