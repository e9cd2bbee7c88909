import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from jaxcade.networks import CNNSettings
from jaxcade.networks.losses import equations
from jaxcade.networks.losses.heads import head_for
from jaxcade.networks.losses.returns import n_step_return
from jaxcade.networks.optimizer import make_optimizer
from jaxcade.networks.schedules import ScheduledSettings


@given(st.lists(st.integers(-5, 5), min_size=1, max_size=6), st.integers(0, 6), st.booleans(), st.floats(0, 1))
def test_the_n_step_return_is_the_plain_sum(rewards, length, terminal, discount):
    length = min(length, len(rewards))
    total, weight = n_step_return(np.array(rewards), np.arange(len(rewards)) < length, np.bool_(terminal), discount)
    assert total == pytest.approx(sum(discount**k * rewards[k] for k in range(length)))
    assert weight == pytest.approx(0 if terminal else discount**length)


def test_losses_by_hand():
    values, actions = jnp.array([[0.0, 3.0], [0.5, 9.0]]), jnp.array([1, 0])
    for kind, expected in ("squared", [4.5, 0.125]), ("huber", [2.5, 0.125]):
        head = head_for(CNNSettings(loss=kind))
        assert head.loss(equations.chosen(values, actions), jnp.zeros(2), None).tolist() == expected
    assert equations.bootstrap(jnp.ones(2), jnp.array([0.5, 0.0]), values).tolist() == [[1, 2.5], [1, 1]]


def test_a_projection_shares_each_chance_between_its_neighbours_and_clips_at_the_ends():
    outcomes, probs = jnp.array([[-9.0, 0.5, 2.0], [0.0, 0.0, 7.0]]), jnp.array([[0.5, 0.4, 0.1]] * 2)
    projected = equations.project(outcomes, probs, jnp.array([-2.0, 0.0, 2.0]))
    np.testing.assert_allclose(projected, [[0.5, 0.3, 0.2], [0, 0.9, 0.1]], atol=1e-6)


@pytest.mark.parametrize(
    ("optimizer", "step"),
    [
        ("rmsprop", 2 / (0.1 * 4 + 0.5) ** 0.5),
        ("centred-rmsprop", 2 / (0.1 * 4 - 0.2**2 + 0.5) ** 0.5),
        ("adam", 2 / (2 + 0.5)),
        ("sgd", 2),
    ],
)
def test_one_step_of_each_optimiser_by_hand(optimizer, step):
    settings = CNNSettings(optimizer=optimizer, learning_rate=0.1, optimizer_decay=0.9, optimizer_epsilon=0.5)
    transform, weight = make_optimizer(ScheduledSettings(settings, {})), jnp.zeros((1, 1))
    update, _ = transform.update(weight + 2, transform.init(weight), weight)
    assert update.item() == pytest.approx(-0.1 * step, rel=1e-4)


@pytest.mark.parametrize(("cap", "size", "share"), [(1, 1, 0.2), (5, 1, 1), (9, 1, 1), (0, 1, 1), (1, 0, 0)])
def test_a_gradient_is_scaled_down_to_the_cap_as_a_whole_and_never_up(cap, size, share):
    settings = CNNSettings(optimizer="sgd", learning_rate=1, max_gradient_norm=1)
    transform = make_optimizer(ScheduledSettings(settings, {"max_gradient_norm": jnp.float32(cap)}))
    gradients = [jnp.float32(3 * size), jnp.float32(4 * size)]
    steps, _ = transform.update(gradients, transform.init(gradients))
    assert steps == pytest.approx([-3 * share, -4 * share])
