import numpy as np
import pytest

from jaxcade.learners.dqn import q_step
from jaxcade.networks import CNN, CNNSettings
from jaxcade.networks.losses.returns import Batch

STATES = np.eye(2, dtype=np.float32)[:, None]


def table(values=None, target_period=0, **changes):
    """A network with a row of weights for each of two states."""
    settings = CNNSettings(network="linear", input_scaling="none", optimizer="adam", initializer="lecun", **changes)
    cnn = CNN((None, 1, 2), 2, settings=settings, target_period=target_period, seed=0)
    if values is not None:
        cnn.set_parameters([np.array(values), np.zeros(2)])
    return cnn


def batch(returns, discounts=(0, 0), rows=(0, 1)):
    return Batch(STATES[list(rows)], np.zeros(2, np.int32), np.float32(returns), np.float32(discounts), STATES[::-1])


def loss_and_errors(cnn, batch, weights):
    _, metrics = q_step(cnn.optimizer, cnn.train_state, batch, weights, cnn.key, {})
    return float(metrics["loss"]), metrics["errors"].tolist()


@pytest.mark.parametrize(("double_q", "following"), [(False, 10), (True, 4)])
def test_double_q_chooses_with_one_network_and_values_with_the_other(double_q, following):
    cnn = table([[0, 0], [4, 10]], target_period=9, double_q=double_q)
    cnn.restart_from(cnn.get_variables())
    cnn.set_parameters([np.array([[0, 0], [1, 0]]), np.zeros(2)])
    assert loss_and_errors(cnn, batch([1, 3], [0.5, 0]), 1.0)[1] == [1 + 0.5 * following, 2]


def test_weights_enter_the_loss_and_not_the_errors():
    def update(weights):
        return loss_and_errors(table(np.zeros((2, 2))), batch([2, -4]), np.float32(weights))

    assert update([1, 1]) == (table(np.zeros((2, 2))).update(batch([2, -4])), [2, 4])
    assert update([1, 0.25]) == ((2 + 8 / 4) / 2, [2, 4])


def test_atoms_learn_a_coin_toss_and_pass_it_back_a_step():
    cnn = table(atoms=5, value_min=-2, value_max=2, dueling=True, learning_rate=0.1)
    for _ in range(200):
        cnn.update(batch([0, 2], rows=(1, 1)))
        cnn.update(batch([0, 0], [0.5, 0.5], rows=(0, 0))._replace(next_states=STATES[[1, 1]]))
    logits = np.asarray(cnn.module.apply(cnn.get_variables(), STATES, method="outputs"))[1, 0]
    np.testing.assert_allclose(np.exp(logits) / np.exp(logits).sum(), [0, 0, 0.5, 0, 0.5], atol=0.03)
    np.testing.assert_allclose(cnn.get_output(STATES)[:, 0], [0.5, 1], atol=0.1)


def test_noise_differs_by_row_and_by_seed_is_learned_and_is_off_without_a_seed(tmp_path):
    cnn, same = table(noisy=True, learning_rate=0.02), STATES[[0] * 64]
    assert len(np.unique(cnn.get_output(same, noise=1)[:, 0])) == 64
    assert (cnn.get_output(same, noise=1) == cnn.get_output(same, noise=1)).all()
    assert (cnn.get_output(same, noise=1) != cnn.get_output(same, noise=2)).all()
    assert not np.ptp(cnn.get_output(same), 0).any()
    for _ in range(300):
        cnn.update(batch([1, 1]))
    learned, unused = cnn.get_output(same, noise=1).std(0)
    assert learned < unused / 5


@pytest.mark.parametrize(("changes", "message"), [({"atoms": 1}, "at least 2"), ({"value_min": 10}, "below value_max")])
def test_bad_atoms_are_refused(changes, message):
    with pytest.raises(ValueError, match=message):
        CNNSettings(**changes)
