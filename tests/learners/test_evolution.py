import numpy as np
import pytest

from jaxcade import envs
from jaxcade.handlers import GameHandler, HostLoop, evaluate
from jaxcade.learners import DQNLearner, DQNTester, EvolutionLearner, evolvedLearner
from tests.toys import Catch, Counter, Poisoned, catch_score


def test_the_legacy_class_plays_by_its_function_and_at_random_before_any_frame():
    agent = evolvedLearner(lambda last_img: last_img[:3])
    agent.set_legal_actions([0, 2, 4])
    assert agent.last_img is None and {agent.get_game_action() for _ in range(50)} == {0, 2, 4}
    agent.frames_processed(np.uint8([[255, 0, 0, 0], [0, 0, 51, 0]]), 0, 1)
    assert agent.last_img.tolist() == [0, 0, 0.2, 0]
    assert np.mean([agent.get_game_action() == 4 for _ in range(3000)]) == pytest.approx(1 - 0.05 * 2 / 3, abs=0.01)
    with pytest.raises(TypeError, match="function of your own"):
        agent.save("nowhere")


def test_the_legacy_class_sees_the_consoles_memory_under_both_hosts():
    seen = []
    agent = evolvedLearner(lambda ram: seen.append(ram) or [0, 1, 0, 0])
    GameHandler("ale-ram:breakout", False, 4, agent).run_one_game(agent, max_episode_frame=40)
    list(HostLoop(envs.make("ALE/Breakout-ram-v5", 2), agent).run(10))
    assert np.shape(seen) == (20, 128) and 0 < np.max(seen) <= 1 and np.ptp(seen, 0).any()


@pytest.mark.slow
@pytest.mark.parametrize("strategy", ["es", "ga"])
def test_it_balances_the_pole_and_its_function_plays_like_its_file(strategy, tmp_path):
    env = envs.make("gym:CartPole-v1", 16)
    agent = EvolutionLearner.for_env(env, strategy=strategy)
    list(HostLoop(env, agent).run(60_000))
    agent.save(tmp_path / "weights")
    players = evolvedLearner(agent.output_fn), evolvedLearner.from_file(tmp_path / "weights")
    results = []
    for player in *players, DQNTester(1, 2, tmp_path / "weights"):
        player.action_handler.curr_rand_val = 0
        results.append(evaluate(envs.make("gym:CartPole-v1", 3), player, 3))
    assert results[0].mean > 100  # random play scores 22
    assert results[0] == results[1] == results[2]


@pytest.mark.slow
def test_it_learns_to_catch_from_pixels():
    scores = []
    for seed in range(3):  # one alone may settle on a poor habit
        env = envs.make(Catch, 128, seed=seed)
        agent = EvolutionLearner.for_env(env, network="linear", population=128, seed=seed)
        list(HostLoop(env, agent).run(100_000))
        scores.append(catch_score(agent))
    assert np.mean(scores) > 0


def test_it_evolves_one_game_at_a_time_under_the_legacy_host():
    env = envs.make("gym:CartPole-v1")
    agent = EvolutionLearner.for_env(env, warmup_steps=200)
    list(HostLoop(envs.make("gym:CartPole-v1", 4), agent).run(400))  # the members in mid-game play again
    handler, scores = GameHandler(env, False, 1, agent), []
    while agent.generations.judged < 6:
        scores.append(handler.run_one_game(agent))
        agent.game_over()
    assert agent.generations.last_scores == scores[-16:]
    assert np.mean(scores[-16:]) > 2 * np.mean(scores[:16])


def test_each_lane_acts_by_its_own_member_and_fitness_is_the_raw_score():
    env = envs.make(lambda: Counter(length=3, reward=lambda step: 10.0 * step), 4)
    agent = EvolutionLearner.for_env(env, population=4, warmup_steps=1)
    list(HostLoop(env, agent).run(4 * 7))
    assert agent.generations.last_scores == [60] * 4
    population = agent.state.population
    members = population.members.reshape(population.scores.size, -1)[population.tickets]
    assert len(np.unique(members, axis=0)) == 4
    np.testing.assert_allclose(members[::2] + members[1::2], 2 * np.stack([agent.generations.champion] * 2), atol=1e-4)


def test_a_loop_goes_on_after_a_game_under_the_legacy_host():
    env = envs.make(lambda: Counter(length=3), 4)
    agent = EvolutionLearner.for_env(env, population=4, warmup_steps=1)
    loop = HostLoop(env, agent)
    list(loop.run(20))
    GameHandler(lambda: Counter(length=3), False, 1, agent).run_one_game(agent)
    judged = agent.generations.judged
    list(loop.run(60))
    assert agent.generations.judged > judged


def test_a_state_may_be_set_before_the_loop_is_built():
    env = envs.make("gym:CartPole-v1", 4)
    agent, twin = (EvolutionLearner.for_env(env, warmup_steps=1) for _ in range(2))
    list(HostLoop(env, agent).run(400))
    twin.set_state(state := agent.get_state())
    HostLoop(env, twin)
    np.testing.assert_equal(twin.get_state()["state"], state["state"])
    assert twin.state.population.is_counted.any()


def test_asking_for_hidden_units_gets_them():
    assert EvolutionLearner.for_env(envs.make(Counter), hidden_units=8).settings.network == "mlp"


def test_a_nan_reward_stops_it():
    env = envs.make(Poisoned, 2)
    with pytest.raises(FloatingPointError, match="NaN"):
        list(HostLoop(env, EvolutionLearner.for_env(env)).run(1000))


def test_weights_that_see_a_stack_are_refused(tmp_path):
    DQNLearner.for_env(envs.make(Catch)).save(tmp_path / "weights")
    with pytest.raises(ValueError, match="4 frames at once"):
        EvolutionLearner.for_env(envs.make(Catch), load=tmp_path / "weights")
