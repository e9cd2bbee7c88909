import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxcade.handlers.evolution.population import Population
from jaxcade.handlers.evolution.strategies import EvolutionStrategies, GeneticAlgorithm
from jaxcade.networks.keys import key_of

ES, GA = EvolutionStrategies(8, 0.1, 0.05), GeneticAlgorithm(8, 0.1, 2)


@pytest.mark.slow
@pytest.mark.parametrize("strategy", [ES, GA], ids=["es", "ga"])
@pytest.mark.parametrize("lanes", [3, 17])
def test_each_member_is_judged_by_one_game_of_its_own_however_long_games_take_and_they_climb_a_hill(strategy, lanes):
    top = np.array([1, -2, 0.5])

    def fitness(members):
        return -jnp.abs(members - top).sum(-1)

    @jax.jit
    def step(ring, ended, key):
        return (
            ring.report(ended, fitness(ring.members).ravel()[ring.tickets]).judge(strategy).deal(strategy, ended, key)
        )

    ring = Population.of(strategy, jnp.zeros(3)).opened(strategy, lanes)
    for tick, ended in enumerate(np.random.rand(2500, lanes) < np.linspace(0.2, 0.9, lanes)):
        before, ring = ring, jax.device_get(step(ring, ended, key_of(tick)))
        if ring.judged > before.judged:
            np.testing.assert_allclose(ring.last_scores, fitness(before.members[ring.oldest - 1]), rtol=1e-5)
        assert len(set(ring.tickets[ring.is_counted])) == ring.is_counted.sum()
    np.testing.assert_allclose(strategy.champion(ring.strategy), top, atol=0.3)  # it starts 2 away


def test_a_generation_waits_for_its_slowest_game():
    slow = np.arange(12) == 0
    ring = Population.of(ES, jnp.zeros(3)).opened(ES, 12).deal(ES, np.ones(12, bool), key_of(0))
    ring = ring.report(~slow, np.ones(12, "f")).judge(ES)
    assert not ring.judged
    assert ring.report(slow, np.full(12, 9, "f")).judge(ES).last_scores.tolist() == [9] + [1] * 7


def test_es_mirrors_its_noise_and_stays_put_when_all_scores_are_equal():
    state = ES.init(jnp.ones(3))
    members = ES.ask(state, key_of(0))
    np.testing.assert_allclose(members[::2] + members[1::2], 2, rtol=1e-6)
    assert ES.tell(state, members, jnp.full(8, 500.0)).weights.tolist() == [1, 1, 1]


def test_a_lucky_game_does_not_make_a_champion():
    state = GA.init(jnp.zeros(1))
    steady = GA.ask(state, key_of(0))[2]
    for seed, luck in enumerate([0, 0, 0, 19, 0, 0]):
        members = GA.ask(state, key_of(seed))
        state = GA.tell(state, members, np.append(10.0 * (members == steady)[:-1, 0], luck))
        assert seed < 2 or GA.champion(state) == steady
    assert (state.weights[0], state.games[0]) == (steady, 6)
