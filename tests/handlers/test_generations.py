import jax.numpy as jnp
import numpy as np
import pytest

from jaxcade.handlers.frame_sample import FrameSample
from jaxcade.handlers.generations import Generations
from jaxcade.networks.algorithms.strategies import EvolutionStrategies, GeneticAlgorithm

ES, GA = EvolutionStrategies(8, 0.1, 0.05), GeneticAlgorithm(8, 0.1, 2)


@pytest.mark.parametrize("strategy", [ES, GA], ids=["es", "ga"])
def test_a_strategy_climbs_a_hill_though_its_generations_overlap(strategy):
    rng, top = np.random.RandomState(0), np.array([1, -2, 0.5])
    generations = Generations(strategy, jnp.zeros(3), rng)
    playing = [generations.deal() for _ in range(8)]
    for lane in rng.randint(8, size=1600):
        generations.report(playing[lane], -np.abs(generations.weights(playing[lane]) - top).sum())
        playing[lane] = generations.deal()
    np.testing.assert_allclose(generations.champion, top, atol=0.15)


def test_a_generation_waits_for_its_slowest_game():
    generations = Generations(ES, jnp.zeros(3), np.random.RandomState(0))
    slow, *quick = (generations.deal() for _ in range(12))
    assert not any(generations.report(ticket, 1) for ticket in quick)
    assert generations.report(slow, 9) and generations.last_scores == [9] + [1] * 7


def test_es_mirrors_its_noise_and_stays_put_when_all_scores_are_equal():
    state = ES.init(jnp.ones(3))
    members = ES.ask(state, 0)
    np.testing.assert_allclose(members[::2] + members[1::2], 2, rtol=1e-6)
    assert ES.tell(state, members, jnp.full(8, 500.0)).weights.tolist() == [1, 1, 1]


def test_a_lucky_game_does_not_make_a_champion():
    state = GA.init(jnp.zeros(1))
    steady = GA.ask(state, 0)[2]
    for seed, luck in enumerate([0, 0, 0, 19, 0, 0]):
        members = GA.ask(state, seed)
        state = GA.tell(state, members, np.append(10.0 * (members == steady)[:-1, 0], luck))
        assert seed < 2 or GA.champion(state) == steady
    assert (state.weights[0], state.games[0]) == (steady, 6)


def test_a_frame_sample_is_spread_over_the_whole_stream():
    sample = FrameSample(np.zeros(1), 200, np.random.RandomState(0))
    sample.offer(np.arange(5)[:, None])
    assert sample.frames().ravel().tolist() == [0, 1, 2, 3, 4]
    for frames in np.arange(5, 10_005).reshape(-1, 10, 1):
        sample.offer(frames)
    assert sample.frames().mean() == pytest.approx(5_000, abs=500)
