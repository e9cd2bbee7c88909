import jax
import numpy as np
import pytest
from scipy import special, stats

from jaxcade.controls import Controls
from jaxcade.learners.grpo import group_advantages
from jaxcade.networks.losses.distributions import Categorical, Factored

MIXED = Controls((2, 3), (True, False))
OUTPUTS, OTHERS = np.random.default_rng(0).normal(0, 0.6, (2, 1, MIXED.outputs)).astype(np.float32)


def test_the_chance_of_a_vector_is_the_product_of_its_parts():
    (row,), action = OUTPUTS, np.float32([[1, 2, 0.3, -2]])
    picks = special.log_softmax(row[:2])[1] + special.log_softmax(row[2:5])[2]
    numbers = stats.norm.logpdf([0.3, -2], row[5:7], np.exp(row[7:])).sum()
    assert Factored(MIXED).log_prob(OUTPUTS, action)[0] == pytest.approx(picks + numbers, rel=1e-4)


def test_a_squashed_density_sums_to_one():
    points = np.linspace(-1, 1, 20_001, dtype=np.float32)[1:-1, None]
    outputs = np.tile(np.float32([0.7, -0.5]), (len(points), 1))
    density = np.exp(Factored(Controls((), (True,)), squashed=True).log_prob(outputs, points))
    assert np.trapezoid(density, points[:, 0]) == pytest.approx(1, abs=1e-3)


def test_a_draw_far_into_a_bound_has_a_finite_chance_and_only_bounded_numbers_are_squashed():
    policy = Factored(Controls((), (True, False)), squashed=True)
    actions, log_probs = policy.sample_with_log_prob(np.float32([[40, 40, -3, -3]]), jax.random.key(0))
    np.testing.assert_allclose(actions, [[1, 40]], atol=0.3)
    assert np.isfinite(log_probs).all()


@pytest.mark.parametrize("policy", [Categorical(), Factored(MIXED), Factored(MIXED, squashed=True)])
def test_entropy_and_divergence_agree_with_its_own_draws(policy):
    outputs, others = (each.repeat(100_000, 0) for each in (OUTPUTS, OTHERS))
    actions = policy.sample(outputs, jax.random.key(0))
    own, other = (float(policy.log_prob(each, actions).mean()) for each in (outputs, others))
    assert policy.divergence(OUTPUTS, OTHERS)[0] == pytest.approx(own - other, rel=0.03)
    if not getattr(policy, "squashed", False):
        assert policy.entropy(OUTPUTS)[0] == pytest.approx(-own, rel=0.01)


def test_a_game_is_compared_only_with_its_own_group():
    advantages = group_advantages(np.float32([1, 3, 100, 100, 7, 5]), 2)
    np.testing.assert_allclose(advantages / advantages.max(), [-1, 1, 0, 0, 1, -1], atol=1e-4)
