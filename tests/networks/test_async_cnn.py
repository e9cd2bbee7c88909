import pickle

import jax
import numpy as np
import pytest

from jaxcade.networks import CNN, AsyncA3CCNN, AsyncTargetCNN, AsyncTargetCNNNstep
from jaxcade.networks.files.loading import open_weights
from jaxcade.networks.settings import ActorCriticSettings

SHAPE = (None, 2, 24, 24)


def states(count, seed=0):
    return np.random.RandomState(seed).rand(count, *SHAPE[1:]).astype(np.float32)


def assert_equal_lists(ours, theirs, **tolerance):
    for one, other in zip(ours, theirs, strict=True):
        np.testing.assert_allclose(one, other, **{"rtol": 1e-4, "atol": 1e-5} | tolerance)


def test_parameters_have_the_legacy_order_and_first_values():
    parameters = AsyncA3CCNN((None, 4, 84, 84), 6, 5).get_parameters()
    assert [each.shape for each in parameters[::2]] == [(16, 4, 8, 8), (32, 16, 4, 4), (2592, 256), (256, 6), (256, 1)]
    assert not any(bias.any() for bias in parameters[1::2])
    assert np.abs(parameters[4]).max() == pytest.approx(np.sqrt(6 / (2592 + 256)), rel=0.01)


def test_frames_from_0_to_1_are_what_a_cnn_sees_as_bytes():
    cnn, plain = AsyncTargetCNN(SHAPE, 3, 0.9), CNN(SHAPE, 3)
    plain.set_parameters(cnn.get_parameters())
    frames = (states(2) * 255).astype(np.uint8)
    assert_equal_lists([cnn.get_output(frames / 255), cnn.get_output(frames)], [plain.get_output(frames)] * 2)


def test_one_step_gradients_sum_and_bootstrap_from_a_target_that_only_a_call_changes():
    cnn, (state, following) = AsyncTargetCNN(SHAPE, 3, 0.5), states(2)[:, None]
    cnn.set_target_parameters(AsyncTargetCNN(SHAPE, 3, 0.5).get_parameters())
    before, target, value = cnn.get_parameters(), cnn.get_target_output(following), cnn.get_output(state)[0]
    assert cnn.get_gradients() is None

    errors = value[1] - (2 + 0.5 * target.max()), value[2] - 3
    assert cnn.accumulate_gradients(state, 1, 2.0, following, False) == pytest.approx(errors[0] ** 2, rel=1e-4)
    assert cnn.accumulate_gradients(state, 2, 3.0, following, True) == pytest.approx(errors[1] ** 2, rel=1e-4)
    gradients = cnn.get_gradients()
    np.testing.assert_allclose(gradients[-1], [0, 2 * errors[0], 2 * errors[1]], rtol=1e-4)
    assert_equal_lists(cnn.get_parameters(), before, atol=0)

    cnn.gradient_step(gradients)
    by_hand = [
        weight - 1e-4 * each / np.sqrt(0.1 * each**2 + 1e-6) for weight, each in zip(before, gradients, strict=True)
    ]
    assert_equal_lists(cnn.get_parameters(), by_hand, atol=1e-7)
    np.testing.assert_array_equal(cnn.get_target_output(following), target)


def test_n_step_loss_has_one_term_for_each_step():
    cnn, batch = AsyncTargetCNNNstep(SHAPE, 3, 5), states(3)
    expected = ((cnn.get_output(batch)[range(3), [2, 0, 1]] - [1, 2, 3]) ** 2).sum()
    assert cnn.accumulate_gradients(batch, [2, 0, 1], [1, 2, 3]) == pytest.approx(expected, rel=1e-4)


def test_a3c_ascends_with_a_constant_advantage_and_a_separate_entropy_bonus():
    cnn, batch, actions, returns = AsyncA3CCNN(SHAPE, 3, 5), states(2), [2, 0], np.array([1.0, -2.0])
    probs, values = cnn.get_policy_output(batch), cnn.get_value_output(batch)
    assert (probs.shape, values.shape) == ((2, 3), (2, 1))
    advantages, logs = returns - values[:, 0], np.log(probs)
    entropy = -(probs * logs).sum(1)

    losses = cnn.accumulate_gradients(batch, actions, returns)
    expected = -(logs[range(2), actions] * advantages).sum() - 0.01 * entropy.sum(), (advantages**2).sum()
    assert losses == pytest.approx(expected, rel=1e-4)
    by_logit = (probs - np.eye(3)[actions]) * advantages[:, None] + 0.01 * probs * (logs + entropy[:, None])
    assert_equal_lists(cnn.get_gradients()[7::2], [by_logit.sum(0), [-2 * advantages.sum()]])


@pytest.mark.parametrize("kind", [AsyncA3CCNN, AsyncTargetCNNNstep])
def test_a_second_batch_needs_the_gradients_cleared(kind):
    cnn = kind(SHAPE, 3, 2)
    cnn.accumulate_gradients(states(2), [0, 1], [1, 1])
    with pytest.raises(ValueError, match="clear_gradients"):
        cnn.accumulate_gradients(states(2), [0, 1], [1, 1])
    cnn.clear_gradients()
    assert cnn.accumulated_grads is None
    with pytest.raises(ValueError, match="indices below 3"):
        cnn.accumulate_gradients(states(2), [0, 3], [1, 1])


def test_an_lstm_remembers_within_an_episode_and_each_environment_forgets_at_its_own_start():
    cnn = AsyncA3CCNN(
        (None, 1, 5), 3, 5, settings=ActorCriticSettings(torso="plain-lstm", hidden_units=8, initializer="glorot")
    )

    def second_logits(earlier):
        memory = np.zeros((2, 1, 5), np.uint8), cnn.blank_cell(2)
        _, memory = cnn.observe(memory, np.full((2, 5), earlier, np.uint8), np.array([True, True]))
        return cnn.observe(memory, np.full((2, 5), 99, np.uint8), np.array([False, True]))[0]

    dark, bright = second_logits(0), second_logits(255)
    assert np.abs(dark[0] - bright[0]).max() > 1e-3
    np.testing.assert_array_equal(dark[1], bright[1])
    with pytest.raises(ValueError, match="has a torso"):
        cnn.get_policy_output(np.zeros((1, 1, 5)))


@pytest.mark.parametrize("legacy", [False, True])
def test_a_file_opens_as_its_own_kind_and_the_other_is_refused_by_name(tmp_path, legacy):
    policy, values = AsyncA3CCNN((None, 4, 84, 84), 3, 5), AsyncTargetCNN((None, 4, 84, 84), 3, 0.9)
    for cnn, name in (policy, "policy"), (values, "values"):
        (tmp_path / name).write_bytes(pickle.dumps(cnn.get_parameters(), 3)) if legacy else cnn.save(tmp_path / name)
        opened = open_weights(tmp_path / name)
        assert isinstance(opened, AsyncA3CCNN if cnn is policy else CNN)
        assert_equal_lists(opened.get_parameters(), cnn.get_parameters(), atol=0)
        assert jax.tree.leaves(type(cnn).from_file(tmp_path / name).get_variables())
    with pytest.raises(ValueError, match="PolicyTester"):
        CNN.from_file(tmp_path / "policy")
    with pytest.raises(ValueError, match="DQNTester"):
        AsyncA3CCNN.from_file(tmp_path / "values")
