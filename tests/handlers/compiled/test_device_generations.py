import jax
import numpy as np
import pytest

from jaxcade.handlers.compiled.generations import DeviceGenerations, Verdicts
from jaxcade.networks.algorithms.strategies import EvolutionStrategies, GeneticAlgorithm


@pytest.mark.parametrize("strategy", [EvolutionStrategies(4, 0.1, 0.1), GeneticAlgorithm(4, 0.1, 2)])
@pytest.mark.parametrize("lanes", [3, 9])
def test_each_member_is_judged_by_one_game_of_its_own_however_long_games_take(strategy, lanes):
    """A game scores its member's first weight."""

    @jax.jit
    def step(ring, verdicts, ended):
        ring, verdicts = ring.report(ended, ring.weights()[:, 0]).judge(strategy, verdicts)
        return ring.deal(ended), verdicts

    verdicts = Verdicts(strategy.init(jax.numpy.zeros(2)), np.int32(0), np.zeros(4, "f"))
    ring = DeviceGenerations.opened(strategy, verdicts.strategy, lanes, seed=0)
    for ended in np.random.rand(300, lanes) < np.linspace(0.05, 0.9, lanes):
        before = ring
        ring, new = jax.device_get(step(ring, verdicts, ended))
        if new.judged > verdicts.judged:
            assert new.last_scores.tolist() == before.members[ring.oldest - 1, :, 0].tolist()
        verdicts = new
        assert len(set(ring.tickets[ring.is_counted])) == ring.is_counted.sum()
    assert verdicts.judged > 10 and strategy.champion(verdicts.strategy)[0] > 0.2
