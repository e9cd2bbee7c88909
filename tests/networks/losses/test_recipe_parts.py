"""The heads, the target rule and the weight decay, against their equations."""

import jax
import numpy as np
import pytest
import scipy

from jaxcade.networks import CNN, CNNSettings, Munchausen
from jaxcade.networks.losses.heads import HistogramHead
from jaxcade.networks.losses.q_learning import ActionValues
from jaxcade.networks.losses.returns import Batch

pytestmark = pytest.mark.brief
ADAM = {"network": "mlp", "hidden_units": 32, "input_scaling": "none", "initializer": "lecun", "optimizer": "adam"}


@pytest.mark.parametrize("target", [-300, -1, 0, 0.013, 1, 42.5])
def test_the_histogram_that_a_target_asks_for_has_that_value(target):
    head = HistogramHead((64,))
    gradient = jax.grad(lambda logits: head.loss(logits, np.float32([target]), None)[0])(np.zeros((1, 64), "f"))
    wanted = (1 - gradient / gradient.max()) / 64  # whatever the row's weight
    assert head.values(np.log(wanted.clip(1e-30)))[0] == pytest.approx(target, rel=1e-3, abs=1e-3)
    assert np.sqrt(np.cov(np.arange(64), aweights=wanted[0].clip(0), ddof=0)) == pytest.approx(0.75, abs=0.01)


@pytest.mark.slow
def test_implicit_quantiles_learn_a_gamble_and_keep_it_in_their_file(tmp_path):
    cnn = CNN((None, 1, 1), 2, settings=CNNSettings(**ADAM, quantiles=8, learning_rate=0.01), seed=0)
    states, actions = np.ones((64, 1, 1), "f"), np.arange(64) % 2
    for _ in range(600):
        cnn.train(states, actions, np.where(actions, 5, 20 * (np.random.rand(64) < 0.25)), states, np.ones(64))
    cnn.save(tmp_path / "weights")
    cnn = CNN.from_file(tmp_path / "weights")
    quantiles, levels = np.moveaxis(cnn.module.apply(cnn.get_variables(), states[:1], method="outputs")[0], -1, 0)
    np.testing.assert_allclose(levels[0], (np.arange(8) + 0.5) / 8)
    np.testing.assert_allclose(quantiles[:, [0, 2, 4, 7]], [[0, 0, 0, 20], [5] * 4], atol=1.5)
    np.testing.assert_allclose(cnn.get_output(states[:1])[0], 5, atol=1)


def test_munchausens_target_is_the_papers():
    now, ahead = np.array([[1.0, 0.5, -3], [1.0, 0.5, -3]]), np.array([[2.0, 1.98, 0]] * 2)
    batch = Batch(None, np.array([1, 2]), np.array([0.25, 0.25]), np.array([0.9, 0.0]), None)
    rewards, probs = Munchausen()(batch, ActionValues(None, None, now, ahead), None)
    soft_value = 0.03 * scipy.special.logsumexp(ahead[0] / 0.03)
    expected = [0.25 + 0.9 * -0.5 + 0.9 * soft_value, 0.25 + 0.9 * -1]
    np.testing.assert_allclose(rewards + batch.discounts * (probs * ahead).sum(1), expected, atol=1e-5)


def test_weight_decay_shrinks_kernels_and_spares_biases():
    settings = CNNSettings(network="linear", learning_rate=0.1, weight_decay=0.5)
    cnn, state = CNN((None, 1, 3), 2, settings=settings, seed=0), np.ones((1, 1, 3))
    kernel, bias = cnn.get_parameters()
    cnn.train(state, np.zeros(2), np.zeros(2))
    np.testing.assert_allclose(cnn.get_parameters()[0], 0.95 * kernel, rtol=1e-6)
    np.testing.assert_array_equal(cnn.get_parameters()[1], bias)
